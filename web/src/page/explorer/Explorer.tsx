/** The explorer: its search box, and the view that the URL fragment selects. */

import { useLayoutEffect, useRef } from "preact/hooks";
import { type Address, formatAddress, readAddress, useNavigationCount } from "../address";
import { Footer, Header, Main } from "../layout/Page";
import type { EntityKind } from "../payload";
import { restoreScrollPosition } from "../scroll";
import { SearchBox } from "../search/SearchBox";
import type { Atlas } from "./atlas";
import { describeEntity } from "./descriptions";
import { formatEntityUrl } from "./links";
import { parseScope } from "./scope";
import { CompareView } from "./views/CompareView";
import { DiseaseView, UnstudiedDiseaseView } from "./views/DiseaseView";
import { ExposureView } from "./views/ExposureView";
import { HomeView } from "./views/HomeView";
import { MicrobeView } from "./views/MicrobeView";
import { PairView } from "./views/PairView";

const SEARCHED_KINDS: EntityKind[] = ["disease", "microbe", "exposure"];

function View({ atlas, address: { view, parameters } }: { atlas: Atlas; address: Address }) {
  const { disease = "", microbe = "", other = "" } = parameters;
  const scope = parseScope(parameters);
  const exposure = atlas.exposures.get(parameters.exposure ?? "");
  const hasDisease = atlas.hasData({ kind: "disease", name: disease });
  const hasMicrobe = atlas.hasData({ kind: "microbe", name: microbe });

  if (view === "") return <HomeView atlas={atlas} />;
  if (view === "disease" && hasDisease) return <DiseaseView atlas={atlas} disease={disease} scope={scope} />;
  if (view === "disease" && atlas.isVocabularyDisease(disease))
    return <UnstudiedDiseaseView atlas={atlas} disease={disease} />;
  if (view === "microbe" && hasMicrobe) return <MicrobeView atlas={atlas} microbe={microbe} scope={scope} />;
  if (view === "exposure" && exposure) return <ExposureView atlas={atlas} exposure={exposure} scope={scope} />;
  if (view === "pair" && hasDisease && hasMicrobe)
    return <PairView atlas={atlas} disease={disease} microbe={microbe} scope={scope} />;
  if (view === "compare" && hasDisease && atlas.hasData({ kind: "disease", name: other })) {
    return <CompareView atlas={atlas} diseases={[disease, other]} scope={scope} />;
  }
  return (
    <Main title="Not in this data">
      <p class="summary">This address names nothing here. Search above for it.</p>
    </Main>
  );
}

export function Explorer({ atlas, workspaceUrl }: { atlas: Atlas; workspaceUrl?: string }) {
  const navigationCount = useNavigationCount();
  const address = readAddress();
  const { disease, microbe, other, exposure } = address.parameters;
  const viewKey = JSON.stringify([address.view, disease, microbe, other, exposure]);
  const previousViewKey = useRef(viewKey);
  useLayoutEffect(() => {
    restoreScrollPosition();
    // A change of site or rank leaves the focus on its control.
    if (viewKey !== previousViewKey.current) document.querySelector("h1")?.focus({ preventScroll: true });
    previousViewKey.current = viewKey;
  }, [navigationCount]);

  return (
    <>
      <Header homeUrl={formatAddress("")} workspaceUrl={workspaceUrl}>
        <SearchBox
          label="Find a disease, microbe or exposure"
          engine={atlas.searchEngine}
          kinds={SEARCHED_KINDS}
          getUrl={formatEntityUrl}
          describeEntity={(entity) => describeEntity(atlas, entity)}
        />
      </Header>
      <View key={viewKey} atlas={atlas} address={address} />
      <Footer provenance={atlas.payload.provenance} />
    </>
  );
}
