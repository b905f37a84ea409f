/** One row of a table, followed by its evidence if it is open. */

import type { ComponentChildren } from "preact";
import { CitationLink } from "../layout/inline";
import type { Column, RowDetails } from "../payload";
import { DetailsPanel } from "./DetailsPanel";
import type { Frame } from "./frame";

const DIRECTIONS = ["increased", "decreased"];
const MIN_LONG_TEXT_LENGTH = 30;
/** A word of 26 or more characters, such as a lineage, may wrap at any character. */
const LONG_WORD_PATTERN = /\S{26}/;

export interface RowOptions {
  /** The column that identifies a row. */
  labelKey?: string | null;
  getDetails?(row: number): RowDetails;
  /** Return the content that follows the details of an open row. */
  renderDetailsFooter?(row: number): ComponentChildren;
  /** Return the URL that the cell links to, if it has one. */
  getCellUrl?(row: number, key: string): string | undefined;
  /** Return the content of the cell, or undefined for its text. */
  renderCell?(row: number, key: string): ComponentChildren;
}

interface TableRowProps extends RowOptions {
  frame: Frame;
  row: number;
  columns: Column[];
  isOpen: boolean;
  onToggle(): void;
}

function CellText({ column, text }: { column: Column; text: string }) {
  if (DIRECTIONS.includes(text)) return <span class={`direction ${text}`}>{text}</span>;
  if (column.sortOrder?.includes(text)) return <span class={`tag ${text.replaceAll(" ", "-")}`}>{text}</span>;
  return <>{text}</>;
}

function LabelCell({
  frame,
  row,
  labelKey,
  isOpen,
  onToggle,
  getDetails,
  getCellUrl,
}: TableRowProps & { labelKey: string }) {
  const label = frame.getText(row, labelKey);
  const url = getCellUrl?.(row, labelKey);
  const link = url ? <a href={url}>{label}</a> : <CitationLink label={label} url={frame.getText(row, "url")} />;
  if (!getDetails) return link;
  return (
    <div class="row-label">
      <button
        type="button"
        class="opener"
        aria-expanded={isOpen}
        aria-label={url && `Evidence: ${label}`}
        onClick={onToggle}
      >
        {!url && label}
      </button>
      {url && link}
    </div>
  );
}

export function TableRow(props: TableRowProps) {
  const { frame, row, columns, labelKey, isOpen, getDetails, getCellUrl, renderCell } = props;

  function renderContent(column: Column, text: string): ComponentChildren {
    if (column.key === labelKey) return <LabelCell {...props} labelKey={labelKey} />;
    if (!text) return null;
    const content = renderCell?.(row, column.key) ?? <CellText column={column} text={text} />;
    const url = getCellUrl?.(row, column.key);
    return url ? <a href={url}>{content}</a> : content;
  }

  function getCellClass(column: Column, text: string): string {
    const classNames = [
      column.key === labelKey && "name",
      column.values && "number",
      text.length >= MIN_LONG_TEXT_LENGTH && "long",
      LONG_WORD_PATTERN.test(text) && "breakable",
    ];
    return classNames.filter(Boolean).join(" ");
  }

  return (
    <>
      <tr>
        {columns.map((column) => {
          const text = frame.getText(row, column.key);
          return (
            <td key={column.key} class={getCellClass(column, text)} data-heading={column.heading}>
              {renderContent(column, text)}
            </td>
          );
        })}
      </tr>
      {isOpen && getDetails && (
        <tr class="evidence">
          <td colSpan={columns.length}>
            <DetailsPanel details={getDetails(row)} />
            {props.renderDetailsFooter?.(row)}
          </td>
        </tr>
      )}
    </>
  );
}
