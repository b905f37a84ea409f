/** The evidence of an open row: its cited statements, and the terms of its score. */

import { Fragment } from "preact";
import { useCallback } from "preact/hooks";
import { ResponsivePlot } from "../figures/Figure";
import { drawRowPlot } from "../figures/rowPlot";
import { CitationLink, joinItems } from "../layout/inline";
import type { RowDetails, Statement } from "../payload";

function StatementList({ statements }: { statements: Statement[] }) {
  if (statements.length === 0) return <p>No study in this data reports this, or a link close to it.</p>;
  return (
    <>
      {statements.map(([heading, sentence, citations], index) => (
        <Fragment key={[heading, sentence, citations].join()}>
          {heading !== statements[index - 1]?.[0] && <h3>{heading}</h3>}
          <p>
            {sentence}
            {citations.length > 0 && sentence.endsWith(".") ? " Source: " : " "}
            {joinItems(citations.map(([label, url]) => <CitationLink key={label} label={label} url={url} />))}
          </p>
        </Fragment>
      ))}
    </>
  );
}

function ContributionPlot({ contributions }: Pick<RowDetails, "contributions">) {
  const drawPlot = useCallback(
    (width: number) => {
      const entries = contributions.map(([label, value]) => ({
        label,
        value,
        text: "",
        series: value > 0 ? "for" : "against",
      }));
      return drawRowPlot(
        { title: "What counts for and against it", axisTitle: "Contribution to the score", entries },
        width,
      );
    },
    [contributions],
  );
  return <ResponsivePlot drawPlot={drawPlot} />;
}

export function DetailsPanel({ details }: { details: RowDetails }) {
  return (
    <div class="details-panel">
      <div>
        <StatementList statements={details.statements} />
      </div>
      {details.contributions.length > 1 && <ContributionPlot contributions={details.contributions} />}
    </div>
  );
}
