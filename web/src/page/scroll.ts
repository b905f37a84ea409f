/** The scroll position of each history entry. The browser would restore it before the view has been rendered. */

const SAVE_DELAY_MS = 100;

let saveTimer: number | undefined;

export function getCurrentScrollState(): { scrollY: number } {
  return { scrollY };
}

export function saveScrollPosition(): void {
  clearTimeout(saveTimer);
  history.replaceState(getCurrentScrollState(), "");
}

export function trackScrollPosition(): void {
  history.scrollRestoration = "manual";
  // Browsers limit the rate of `replaceState`, so it is called when scrolling pauses, and before a link is followed.
  addEventListener("scroll", () => {
    clearTimeout(saveTimer);
    saveTimer = setTimeout(saveScrollPosition, SAVE_DELAY_MS);
  });
  addEventListener("click", (event) => (event.target as Element).closest("a") && saveScrollPosition(), true);
  addEventListener("popstate", () => clearTimeout(saveTimer));
}

/** Scroll to the saved position of the current history entry, and return whether it has one. */
export function restoreScrollPosition(): boolean {
  const savedPosition: number | undefined = history.state?.scrollY;
  scrollTo(0, savedPosition ?? 0);
  return savedPosition !== undefined;
}
