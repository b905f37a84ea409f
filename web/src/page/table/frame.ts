/** A table of typed columns from Python. A selection of it is an array of row indices. */

import type { Column, TablePayload } from "../payload";

/** Return the indices of `code` in `codes`. The native search is faster than a filter over a whole table. */
function findIndices(codes: number[], code: number): number[] {
  const indices = [];
  for (let index = codes.indexOf(code); index >= 0; index = codes.indexOf(code, index + 1)) indices.push(index);
  return indices;
}

export class Frame {
  readonly allRows: number[];
  readonly columns: Column[];
  readonly displayedColumns: Column[];
  private readonly columnsByKey: Map<string, Column>;
  private readonly downloadNames: Map<string, string>;

  constructor({ rowCount, columns, displayedKeys, downloadNames }: TablePayload) {
    this.allRows = [...new Array(rowCount).keys()];
    this.columns = columns;
    this.columnsByKey = new Map(columns.map((column) => [column.key, column]));
    this.displayedColumns = displayedKeys.map((key) => this.getColumn(key)).filter((column) => column.heading);
    this.downloadNames = new Map(Object.entries(downloadNames));
  }

  /** Return the column `key`, which has only empty cells if the table lacks it. */
  getColumn(key: string): Column {
    return this.columnsByKey.get(key) ?? { key };
  }

  getDownloadName(key: string): string {
    return this.downloadNames.get(key) ?? key;
  }

  getText(row: number, key: string): string {
    const { codes, texts } = this.getColumn(key);
    return (codes && texts?.[codes[row]]) ?? "";
  }

  getValue(row: number, key: string): number | null {
    return this.getColumn(key).values?.[row] ?? null;
  }

  /** Return those of `rows` that have the text of each defined entry in `textsByKey`. "" selects empty cells. */
  selectRows(textsByKey: Record<string, string | undefined>, rows = this.allRows): number[] {
    let selectedRows = rows;
    for (const [key, text] of Object.entries(textsByKey)) {
      if (text === undefined) continue;
      const { codes = [], texts = [] } = this.getColumn(key);
      const code = texts.indexOf(text);
      selectedRows =
        selectedRows === this.allRows ? findIndices(codes, code) : selectedRows.filter((row) => codes[row] === code);
    }
    return selectedRows;
  }

  /** Return `rows` by their text in the column `key`, in order of first appearance. */
  groupRows(rows: number[], key: string): Map<string, number[]> {
    const rowsByText = new Map<string, number[]>();
    for (const row of rows) {
      const text = this.getText(row, key);
      const group = rowsByText.get(text) ?? [];
      group.push(row);
      rowsByText.set(text, group);
    }
    return rowsByText;
  }

  getDistinctTexts(rows: number[], key: string): string[] {
    return [...this.groupRows(rows, key).keys()];
  }

  /** Return the cells of the column `key` in `rows` as a new column. An undefined row gives an empty cell. */
  takeColumn(key: string, rows: (number | undefined)[]): Column {
    const { codes, values, ...column } = this.getColumn(key);
    return {
      ...column,
      codes: codes && rows.map((row) => (row === undefined ? -1 : codes[row])),
      values: values && rows.map((row) => (row === undefined ? null : values[row])),
    };
  }
}
