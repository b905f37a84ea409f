/** The state of the page, which is stored in the URL fragment as `#view?name=value&...`. */

import { useLayoutEffect, useReducer } from "preact/hooks";
import { getCurrentScrollState, saveScrollPosition } from "./scroll";

export type AddressParameters = Record<string, string | undefined>;

export interface Address {
  view: string;
  parameters: AddressParameters;
}

export function readAddress(): Address {
  const [view, ...queryParts] = location.hash.slice(1).split("?");
  return { view, parameters: Object.fromEntries(new URLSearchParams(queryParts.join("?"))) };
}

/** Return the fragment of `view` with those of `parameters` that are defined. */
export function formatAddress(view: string, parameters: AddressParameters = {}): string {
  const entries = Object.entries(parameters).filter((entry): entry is [string, string] => entry[1] !== undefined);
  return `#${view}?${new URLSearchParams(entries)}`;
}

function formatChangedAddress(changes: AddressParameters): string {
  const { view, parameters } = readAddress();
  return formatAddress(view, { ...parameters, ...changes });
}

/** Add a history entry with `changes` to the parameters. It has the current scroll position if `preservesScroll`. */
export function pushParameters(changes: AddressParameters, preservesScroll: boolean): void {
  saveScrollPosition();
  history.pushState(preservesScroll ? getCurrentScrollState() : null, "", formatChangedAddress(changes));
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Return the number of navigations so far, and render the calling component again after each. */
export function useNavigationCount(): number {
  const [navigationCount, incrementCount] = useReducer((count: number, _: Event) => count + 1, 0);
  useLayoutEffect(() => {
    addEventListener("popstate", incrementCount);
    return () => removeEventListener("popstate", incrementCount);
  }, []);
  return navigationCount;
}

/** Return the parameter `name`, and a setter that changes it in the current history entry. */
export function useAddressParameter(name: string): [string | undefined, (value: string | undefined) => void] {
  const [, requestRender] = useReducer((count: number, _: null) => count + 1, 0);
  function setValue(value: string | undefined): void {
    history.replaceState(history.state, "", formatChangedAddress({ [name]: value }));
    requestRender(null);
  }
  return [readAddress().parameters[name], setValue];
}
