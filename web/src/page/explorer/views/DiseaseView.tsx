/** A disease: its established changes, its candidates and its other evidence. */

import { formatAddress } from "../../address";
import { Disclosure, Notes } from "../../layout/Disclosure";
import { joinItems } from "../../layout/inline";
import { Main } from "../../layout/Page";
import { Section } from "../../layout/Section";
import type { EntityKind } from "../../payload";
import type { Entity } from "../../search/engine";
import { SearchBox } from "../../search/SearchBox";
import { DataTable } from "../../table/DataTable";
import type { Atlas } from "../atlas";
import { describeEntity } from "../descriptions";
import { EvidenceConclusion, EvidenceTable } from "../evidence";
import { createConfounderRenderer, DiseaseList, EntityLink, formatEntityUrl, formatPairUrl } from "../links";
import { formatScopeParameters, formatSubject, type Scope, ScopeControls } from "../scope";
import { formatSitePhrase } from "../wording";

const CANDIDATES_TITLE = "Candidates to examine next";
const COMPARED_KINDS: EntityKind[] = ["disease"];

interface DiseaseProps {
  atlas: Atlas;
  disease: string;
  scope: Scope;
}

function Candidates({ atlas, disease, scope }: DiseaseProps) {
  const ranking = atlas.findRanking(disease, scope.site, scope.rank);
  if (!ranking) {
    return (
      <Section id="candidates" title={CANDIDATES_TITLE} intro="This page lists no candidate at this site and rank." />
    );
  }
  const { frame, rows, site, genericStatement } = ranking;
  const content = (
    <>
      <DataTable
        id="candidates"
        title={CANDIDATES_TITLE}
        frame={frame}
        rows={rows}
        labelKey="microbe"
        getCellUrl={(row, key) => (key === "microbe" ? formatPairUrl(frame, row, scope) : undefined)}
        renderCell={createConfounderRenderer(atlas, frame)}
      />
      <Notes id="candidates.notes" notes={ranking.notes} />
    </>
  );
  const intro = `Each is a hypothesis for a new study${site && ` ${formatSitePhrase(site)}`}. Follow a microbe for its evidence.`;
  return (
    <Section id="candidates" title={CANDIDATES_TITLE} intro={genericStatement ?? intro}>
      {genericStatement ? (
        <Disclosure id="candidates.generic" title="List the rows anyway" isAlwaysPrinted={false}>
          {content}
        </Disclosure>
      ) : (
        content
      )}
    </Section>
  );
}

function CommonExposures({ atlas, disease }: Omit<DiseaseProps, "scope">) {
  const exposures = [...atlas.findCommonExposures(disease)];
  if (exposures.length === 0) return null;
  return (
    <p class="summary">
      Possible confounders, which are common in it (model-labelled):{" "}
      {joinItems(exposures.map(([label, name]) => <EntityLink key={name} kind="exposure" name={name} label={label} />))}
      .
    </p>
  );
}

function ComparisonSearch({ atlas, disease, scope }: DiseaseProps) {
  function formatComparisonUrl(entity: Entity): string {
    if (!atlas.hasData(entity)) return formatEntityUrl(entity);
    return formatAddress("compare", { disease, other: entity.name, ...formatScopeParameters(scope) });
  }
  return (
    <div class="screen-only">
      <Section id="comparison" title="Compare with another disease">
        <SearchBox
          label="Choose the other disease"
          engine={atlas.searchEngine}
          kinds={COMPARED_KINDS}
          getUrl={formatComparisonUrl}
          describeEntity={(entity) => describeEntity(atlas, entity)}
        />
      </Section>
    </div>
  );
}

function Relatives({ atlas, disease }: Omit<DiseaseProps, "scope">) {
  const { broaderDiseases, subtypes } = atlas.findRelatives(disease);
  return (
    <>
      <DiseaseList atlas={atlas} prefix="It includes" diseases={subtypes} />
      <DiseaseList atlas={atlas} prefix="It is part of" diseases={broaderDiseases} />
    </>
  );
}

export function DiseaseView(props: DiseaseProps) {
  const { atlas, disease, scope } = props;
  const { summary } = atlas;
  const allRows = summary.selectRows({ disease });
  const rows = summary.selectRows({ site: scope.site, taxon_rank: scope.rank }, allRows);
  const evidenceProps = { atlas, rows, labelKey: "microbe", rank: scope.rank } as const;
  const studiesBySite = atlas.getDiseaseText(disease, "sites");
  return (
    <Main title={disease} subject={formatSubject(disease, scope)}>
      <ScopeControls scope={scope} sites={summary.getDistinctTexts(allRows, "site")} ranks={atlas.payload.ranks} />
      <EvidenceConclusion {...evidenceProps} />
      <p class="summary">
        Studied in {atlas.describeStudies(disease)}.{studiesBySite && ` By site: ${studiesBySite}.`}
      </p>
      <Relatives atlas={atlas} disease={disease} />
      <CommonExposures atlas={atlas} disease={disease} />
      <EvidenceTable {...evidenceProps} isEstablished={true} />
      <Candidates {...props} />
      <EvidenceTable {...evidenceProps} isEstablished={false} />
      <ComparisonSearch {...props} />
    </Main>
  );
}

export function UnstudiedDiseaseView({ atlas, disease }: Omit<DiseaseProps, "scope">) {
  return (
    <Main title={disease}>
      <p class="summary lead">
        No study in this data is about this disease itself. That is not evidence that no microbe changes in it.
      </p>
      <Relatives atlas={atlas} disease={disease} />
      <p class="summary">
        This page has candidates only for studied diseases. The microbelink program can predict them for this one too.
      </p>
    </Main>
  );
}
