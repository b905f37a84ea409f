// The JSON that the server sends and receives. microbelink/server/form.py defines the options and the roles.

export type Analysis = "match" | "validate";
export type OptionValue = string | number | boolean | string[] | Record<string, string> | Record<string, string[]>;
export type Options = Record<string, OptionValue | undefined>;

export interface Form {
  analysis: Analysis;
  files: Record<string, string[]>;
  options: Options;
}

export interface Settings {
  optionLabels: Record<string, string>;
  roleLabels: Record<string, string>;
  inapplicableParameters: Record<Analysis, string[]>;
  limits: { fileBytes: number; totalBytes: number; fileCount: number };
}

export interface Vocabulary {
  diseases: string[];
  sites: string[];
  specimens: string[];
  methods: string[];
  tools: string[];
  columnRoles: string[];
  designs: string[];
  models: string[];
  defaultModel: string;
  defaultSeed: number;
}

export interface Table {
  id: string;
  name: string;
  kind: string;
  description: string;
  headers: string[];
  hasMetadata: boolean;
  relatedTableIds: string[];
}

export interface Upload {
  id: string;
  name: string;
  byteCount: number;
  /** Empty until the file is recognized. */
  tables: Table[];
}

export interface Choice {
  label: string;
  options: Options;
}

export interface Problem {
  field: string;
  message: string;
  choices: Choice[];
}

export interface Job {
  status: "queued" | "running" | "done" | "failed" | "canceled";
  step?: string;
  conclusion?: string;
  seconds?: number;
  problem?: Problem;
}

export interface Run extends Job {
  id: string;
  number: number;
  form: Form;
  tableNames: string[];
  report?: { title: string; summary: string[]; command: string; downloadNames: string[]; signatureSize: number };
}

export interface ServerState {
  data: Job;
  uploads: Upload[];
  runs: Run[];
}

export interface Level {
  value: string;
  label: string;
  count: number;
  subsetCount: number;
}

export interface MetadataColumn {
  name: string;
  /** Null for a column with too many values to list. */
  levels: Level[] | null;
  isId: boolean;
  isGrouping: boolean;
  groupScore: number;
  impliedGroups?: { case: string[]; control: string[] };
}

export interface DesignCheck {
  name: string;
  finding: string;
  action: string;
  recommendedOptions: Options;
}

export interface Check {
  problems: Problem[];
  columns?: MetadataColumn[];
  metadataHeaders?: string[];
  description?: string;
  designChecks?: DesignCheck[];
  notes?: string[];
  diseaseName?: string;
  siteName?: string | null;
}
