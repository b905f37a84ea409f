/** A table that can be filtered, sorted and downloaded, and whose rows expand to show their evidence. */

import type { ComponentChildren } from "preact";
import { useContext, useMemo } from "preact/hooks";
import { downloadFile, formatFileStem } from "../download";
import { Disclosure } from "../layout/Disclosure";
import { SubjectContext } from "../layout/Page";
import type { Column } from "../payload";
import { formatCount, formatNumber } from "../text";
import { buildCsvFile } from "./csv";
import { FittedTable } from "./FittedTable";
import type { Frame } from "./frame";
import { filterAndSortRows } from "./rowModel";
import { type TableState, useTableState } from "./state";
import { type RowOptions, TableRow } from "./TableRow";

const PAGE_SIZE_STEP = 50;

export interface DataTableProps extends RowOptions {
  /** The prefix of the table's parameters in the URL fragment. */
  id: string;
  title: string;
  frame: Frame;
  rows: number[];
  hiddenKeys?: string[];
  /** Return the content that follows the table and depends on its filtered and sorted rows. */
  renderFigures?(rows: number[]): ComponentChildren;
}

function ColumnHeader({ column, state }: { column: Column; state: TableState }) {
  const sortDirection = state.sort?.desc ? "descending" : "ascending";
  return (
    <th
      scope="col"
      class={column.values && "number"}
      aria-sort={state.sort?.id === column.key ? sortDirection : undefined}
    >
      <button type="button" title={column.definition ?? undefined} onClick={() => state.toggleSort(column.key)}>
        {column.heading}
      </button>
      {/* Browsers omit buttons from the header that they repeat on each printed page. */}
      <span class="print-only">{column.heading}</span>
    </th>
  );
}

function ColumnDefinitions({ id, columns }: { id: string; columns: Column[] }) {
  const definedColumns = columns.filter((column) => column.definition);
  const definitions = new Map(definedColumns.map(({ heading, definition }) => [heading, definition]));
  if (definitions.size === 0) return null;
  return (
    <div class="terms">
      <Disclosure id={`${id}.terms`} title="What the columns mean">
        <dl>
          {[...definitions].map(([heading, definition]) => (
            <div key={heading}>
              <dt>{heading}</dt>
              <dd>{definition}</dd>
            </div>
          ))}
        </dl>
      </Disclosure>
    </div>
  );
}

function formatRowCounts(visibleCount: number, filteredCount: number, totalCount: number, filterText: string): string {
  const visiblePart = visibleCount < filteredCount ? `${formatNumber(visibleCount)} of ` : "";
  const filterPart = filteredCount < totalCount ? ` with “${filterText}”, of ${formatNumber(totalCount)}` : "";
  return visiblePart + formatCount(filteredCount, "row") + filterPart;
}

function PageSizeButtons({ state, rowCount }: { state: TableState; rowCount: number }) {
  const isComplete = rowCount <= state.pageSize;
  if (isComplete && state.pageSize !== Infinity) return null;
  const nextPageSize = state.pageSize + PAGE_SIZE_STEP;
  return (
    <div class="tools">
      <button type="button" onClick={() => state.setPageSize(isComplete ? undefined : Infinity)}>
        {isComplete ? "Show fewer" : `Show all ${formatNumber(rowCount)}`}
      </button>
      {nextPageSize < rowCount && (
        <button type="button" onClick={() => state.setPageSize(nextPageSize)}>
          Show {PAGE_SIZE_STEP} more
        </button>
      )}
    </div>
  );
}

export function DataTable({ id, title, frame, rows, hiddenKeys, renderFigures, ...rowOptions }: DataTableProps) {
  const subject = useContext(SubjectContext);
  const state = useTableState(id, rows.length === 1 ? rows : []);
  const { filterText, sort, openRows } = state;
  const columns = useMemo(
    () =>
      frame.displayedColumns.filter(
        ({ key }) => !hiddenKeys?.includes(key) && rows.some((row) => frame.getText(row, key)),
      ),
    [frame, rows, hiddenKeys],
  );
  const filteredRows = useMemo(
    () => filterAndSortRows(frame, rows, columns, filterText, sort),
    [frame, rows, columns, filterText, sort?.id, sort?.desc],
  );
  const visibleRows = filteredRows.slice(0, state.pageSize);
  const hasOpenRow = visibleRows.some((row) => openRows.has(row));

  function toggleRow(row: number): void {
    const otherRows = [...openRows].filter((openRow) => openRow !== row);
    state.setOpenRows(openRows.has(row) ? otherRows : [...otherRows, row]);
  }

  function downloadCsv(): void {
    const suffix = filteredRows.length < rows.length ? "-filtered" : "";
    downloadFile(`${formatFileStem(subject, title)}${suffix}.csv`, buildCsvFile(frame, filteredRows));
  }

  return (
    <>
      <div class="tools table-tools">
        {rows.length > 1 && (
          <input
            type="search"
            placeholder="Filter rows"
            aria-label={`Filter: ${title}`}
            value={filterText}
            onInput={(event) => state.setFilterText(event.currentTarget.value)}
          />
        )}
        <output>{formatRowCounts(visibleRows.length, filteredRows.length, rows.length, filterText)}</output>
        {rowOptions.getDetails && rows.length > 1 && (
          <button type="button" onClick={() => state.setOpenRows(hasOpenRow ? [] : visibleRows)}>
            {hasOpenRow ? "Close rows" : "Open rows"}
          </button>
        )}
        <button type="button" onClick={downloadCsv}>
          Download CSV
        </button>
      </div>
      <FittedTable title={title}>
        <thead>
          <tr>
            {columns.map((column) => (
              <ColumnHeader key={column.key} column={column} state={state} />
            ))}
          </tr>
        </thead>
        <tbody>
          {visibleRows.map((row) => (
            <TableRow
              key={row}
              frame={frame}
              row={row}
              columns={columns}
              isOpen={openRows.has(row)}
              onToggle={() => toggleRow(row)}
              {...rowOptions}
            />
          ))}
        </tbody>
      </FittedTable>
      <PageSizeButtons state={state} rowCount={filteredRows.length} />
      <ColumnDefinitions id={id} columns={columns} />
      {renderFigures?.(filteredRows)}
    </>
  );
}
