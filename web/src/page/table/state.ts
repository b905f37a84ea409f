/** The filter, sort, page size and open rows of a table, each of which is a parameter of the URL fragment. */

import type { ColumnSort } from "@tanstack/table-core";
import { useAddressParameter } from "../address";
import { IS_NARROW_VIEWPORT } from "../layout/viewport";

const DEFAULT_PAGE_SIZE = IS_NARROW_VIEWPORT ? 10 : 20;
const DESCENDING_PREFIX = "-";
const ROW_SEPARATOR = ".";

export interface TableState {
  filterText: string;
  setFilterText(text: string): void;
  sort: ColumnSort | undefined;
  /** Cycle the column `key` through ascending, descending and unsorted. */
  toggleSort(key: string): void;
  pageSize: number;
  /** An undefined `size` restores the default. */
  setPageSize(size: number | undefined): void;
  openRows: Set<number>;
  setOpenRows(rows: number[]): void;
}

function parseSort(text: string | undefined): ColumnSort | undefined {
  if (!text) return undefined;
  const desc = text.startsWith(DESCENDING_PREFIX);
  return { id: desc ? text.slice(DESCENDING_PREFIX.length) : text, desc };
}

function parsePageSize(text: string | undefined): number {
  if (text === "all") return Infinity;
  return Number(text) >= 1 ? Math.floor(Number(text)) : DEFAULT_PAGE_SIZE;
}

export function useTableState(tableId: string, defaultOpenRows: number[]): TableState {
  const [filterText, setFilterText] = useAddressParameter(`${tableId}.filter`);
  const [sortText, setSortText] = useAddressParameter(`${tableId}.sort`);
  const [pageSizeText, setPageSizeText] = useAddressParameter(`${tableId}.rows`);
  const [openRowsText, setOpenRowsText] = useAddressParameter(`${tableId}.open`);
  const sort = parseSort(sortText);
  return {
    filterText: filterText ?? "",
    setFilterText: (text) => setFilterText(text || undefined),
    sort,
    toggleSort: (key) => {
      if (sort?.id !== key) setSortText(key);
      else setSortText(sort.desc ? undefined : DESCENDING_PREFIX + key);
    },
    pageSize: parsePageSize(pageSizeText),
    setPageSize: (size) => setPageSizeText(size === Infinity ? "all" : size?.toString()),
    openRows: new Set(openRowsText?.split(ROW_SEPARATOR).filter(Boolean).map(Number) ?? defaultOpenRows),
    setOpenRows: (rows) => setOpenRowsText(rows.join(ROW_SEPARATOR)),
  };
}
