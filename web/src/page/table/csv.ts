/** A selection of a table as CSV. */

import { csvFormatRows } from "d3-dsv";
import type { Frame } from "./frame";

/** Excel reads a file as UTF-8 only if it starts with this. */
const BYTE_ORDER_MARK = "\ufeff";

/** Return `text`, with a leading quote if a spreadsheet would evaluate it as a formula, as `report/text.py` does. */
function escapeFormula(text: string): string {
  return text.replace(/^(?=[=+\-@\t\r])/, "'");
}

/** Return `rows` with every column of `frame`, displayed or not. */
export function buildCsvFile(frame: Frame, rows: number[]): Blob {
  const header = frame.columns.map(({ key }) => escapeFormula(frame.getDownloadName(key)));
  const records = rows.map((row) =>
    frame.columns.map(({ key, values }) =>
      values ? String(values[row] ?? "") : escapeFormula(frame.getText(row, key)),
    ),
  );
  return new Blob([BYTE_ORDER_MARK, csvFormatRows([header, ...records]), "\n"], { type: "text/csv" });
}
