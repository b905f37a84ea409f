/** A section whose content is one table. It is omitted if the table has no rows. */

import type { ComponentChildren } from "preact";
import { Section } from "../layout/Section";
import { DataTable, type DataTableProps } from "../table/DataTable";

interface TableSectionProps extends DataTableProps {
  intro?: string;
  isOpenByDefault?: boolean;
  children?: ComponentChildren;
}

export function TableSection({ intro, isOpenByDefault, children, ...tableProps }: TableSectionProps) {
  if (tableProps.rows.length === 0) return null;
  return (
    <Section id={tableProps.id} title={tableProps.title} intro={intro} isOpenByDefault={isOpenByDefault}>
      <DataTable {...tableProps} />
      {children}
    </Section>
  );
}
