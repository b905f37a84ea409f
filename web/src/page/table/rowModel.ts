/** Filtering and sorting of a table's rows. */

import {
  type ColumnDef,
  type ColumnSort,
  createTable,
  getCoreRowModel,
  getFilteredRowModel,
  getSortedRowModel,
} from "@tanstack/table-core";
import type { Column } from "../payload";
import { removePossessives, splitWords } from "../text";
import type { Frame } from "./frame";

const FILTER_COLUMN_ID = "all displayed text";
const TEXT_COLLATOR = new Intl.Collator("en", { numeric: true });

/** Return the value by which `row` is sorted in `column`, or undefined for an empty cell. */
function getSortValue(frame: Frame, column: Column, row: number): number | string | undefined {
  if (column.values) return column.values[row] ?? undefined;
  const text = frame.getText(row, column.key);
  if (!text) return undefined;
  if (!column.sortOrder) return text;
  return column.sortOrder.includes(text) ? column.sortOrder.indexOf(text) : column.sortOrder.length;
}

function defineSortableColumn(frame: Frame, column: Column): ColumnDef<number> {
  const isText = !column.values && !column.sortOrder;
  return {
    id: column.key,
    accessorFn: (row) => getSortValue(frame, column, row),
    sortUndefined: "last",
    sortingFn: isText ? (first, second, id) => TEXT_COLLATOR.compare(first.getValue(id), second.getValue(id)) : "basic",
  };
}

function normalizeText(text: string): string {
  return removePossessives(text).normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

/** Return the terms of `filterText`. A number keeps its sign and decimal point. */
function splitFilterTerms(filterText: string): string[] {
  const tokens = normalizeText(filterText).split(/\s+/);
  return tokens.flatMap((token) => (/^[-<]?[\d.]+(e-\d+|%)?$/.test(token) ? [token] : splitWords(token)));
}

function defineFilterColumn(frame: Frame, columns: Column[]): ColumnDef<number> {
  return {
    id: FILTER_COLUMN_ID,
    accessorFn: (row) => normalizeText(columns.map(({ key }) => frame.getText(row, key)).join(" ")),
    filterFn: (row, id, terms: string[]) => terms.every((term) => row.getValue<string>(id).includes(term)),
  };
}

/** Return those of `rows` whose `columns` contain every term of `filterText`, ordered by `sort` with empty cells last. */
export function filterAndSortRows(
  frame: Frame,
  rows: number[],
  columns: Column[],
  filterText: string,
  sort: ColumnSort | undefined,
): number[] {
  const terms = splitFilterTerms(filterText);
  const sortColumn = columns.find(({ key }) => key === sort?.id);
  if (terms.length === 0 && !sortColumn) return rows;

  const table = createTable<number>({
    data: rows,
    columns: [defineFilterColumn(frame, columns), ...columns.map((column) => defineSortableColumn(frame, column))],
    state: {
      columnFilters: terms.length > 0 ? [{ id: FILTER_COLUMN_ID, value: terms }] : [],
      sorting: sort && sortColumn ? [sort] : [],
    },
    onStateChange: () => {},
    renderFallbackValue: null,
    autoResetAll: false,
    getCoreRowModel: getCoreRowModel(),
    getFilteredRowModel: getFilteredRowModel(),
    getSortedRowModel: getSortedRowModel(),
  });
  return table.getSortedRowModel().rows.map((row) => row.original);
}
