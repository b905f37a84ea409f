/** The JSON that `microbelink.report` embeds in a page. The dataclasses in `report/page.py` document its fields. */

export interface Column {
  key: string;
  /** Absent for a column that is only downloaded. */
  heading?: string;
  definition?: string | null;
  /** The categories of an ordinal column, in ascending order. */
  sortOrder?: string[];
  /** Absent unless the column is numeric. */
  values?: (number | null)[];
  /** For each row, the index of its display text in `texts`. */
  codes?: number[];
  texts?: string[];
}

export interface TablePayload {
  rowCount: number;
  columns: Column[];
  displayedKeys: string[];
  downloadNames: Record<string, string>;
}

export type Citation = [label: string, url: string | null];
export type Statement = [heading: string, sentence: string, citations: Citation[]];
export type NetworkEdge = [name: string, kind: string, meaning: string, sign: number, direction: string | null];
export type ProvenanceEntry = [label: string, text: string];

export interface RowDetails {
  statements: Statement[];
  contributions: [name: string, value: number][];
  edges: NetworkEdge[];
}

export interface PlotSpec {
  title: string;
  caption: string;
  label: string;
  value: string;
  low: string | null;
  high: string | null;
  reference: number | null;
  axisTitle: string | null;
  referenceLabel: string;
  series: string | null;
}

export interface NetworkSpec {
  title: string;
  caption: string;
  nodeTitle: string;
  rowTitle: string;
}

export interface PrerenderedFigure {
  title: string;
  caption: string;
  svg: string;
}

export interface SectionPayload {
  title: string;
  intro: string;
  emptyText: string;
  isCollapsed: boolean;
  labelColumn: string | null;
  table: TablePayload;
  rowDetails: RowDetails[] | null;
  plots: PlotSpec[];
  network: NetworkSpec | null;
  figures: PrerenderedFigure[];
}

export interface ReportPayload {
  title: string;
  summary: string[];
  notes: string[];
  sections: SectionPayload[];
  provenance: ProvenanceEntry[];
}

export interface RankingPayload {
  /** Empty for each disease's default site. */
  site: string;
  /** Empty for the default taxonomic ranks. */
  rank: string;
  notes: Record<string, string[]>;
  /** By disease, the statement that its ranking is no better than the taxa's report frequency at the site. */
  generic: Record<string, string>;
  table: TablePayload;
}

export interface Exposure {
  name: string;
  /** The name of its positive direction, such as "older age". */
  label: string;
  source: string;
  diseases: [disease: string, label: string][];
}

export type EntityKind = "disease" | "microbe" | "exposure";

export interface Vocabulary {
  /** The keys of each name are joined by "|". */
  keys: Record<EntityKind, [name: string, keys: string][]>;
  studiedRelatives: [unstudiedDisease: string, broaderDiseases: string[], subtypes: string[]][];
  spellings: [british: string, american: string][];
  numerals: Record<string, string>;
}

export interface ExplorerPayload {
  title: string;
  tables: Record<"diseases" | "microbes" | "summary" | "papers" | "cohorts", TablePayload>;
  subtypes: Record<string, string[]>;
  rankings: RankingPayload[];
  ranks: string[];
  /** The only site of the rankings, if the page was built for one. */
  rankingSite: string | null;
  rankingDescription: string;
  exposures: { catalog: Exposure[]; counts: TablePayload; effects: TablePayload };
  vocabulary: Vocabulary;
  notes: string[];
  provenance: ProvenanceEntry[];
}

export interface PageContent {
  report?: ReportPayload;
  explorer?: ExplorerPayload;
  workspaceUrl?: string;
  explorerUrl?: string;
}
