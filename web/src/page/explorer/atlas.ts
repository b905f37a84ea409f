/** The explorer's data, and the lookups that several views share. */

import type { ExplorerPayload, Exposure, RankingPayload } from "../payload";
import { type Entity, SearchEngine } from "../search/engine";
import { Frame } from "../table/frame";
import { formatStudyCounts } from "./wording";

/** The candidates of one disease. */
export interface Ranking {
  frame: Frame;
  rows: number[];
  /** The taxonomic rank to which it is limited, or "". */
  rank: string;
  /** The site of its rows, or "" for a model that does not use sites. */
  site: string;
  notes: string[];
  /** The reason that the ranking is uninformative, if it is. */
  genericStatement?: string;
}

function indexRows(frame: Frame, key: string): Map<string, number> {
  return new Map(frame.allRows.map((row) => [frame.getText(row, key), row]));
}

function groupExposuresByDisease(catalog: Exposure[]): Map<string, Map<string, string>> {
  const exposuresByDisease = new Map<string, Map<string, string>>();
  for (const { name, diseases } of catalog) {
    for (const [disease, label] of diseases) {
      const exposuresByLabel = exposuresByDisease.get(disease) ?? new Map();
      exposuresByDisease.set(disease, exposuresByLabel.set(label, name));
    }
  }
  return exposuresByDisease;
}

export class Atlas {
  readonly diseases: Frame;
  readonly microbes: Frame;
  readonly summary: Frame;
  readonly papers: Frame;
  readonly cohorts: Frame;
  readonly exposureCounts: Frame;
  readonly exposureEffects: Frame;
  readonly exposures: Map<string, Exposure>;
  readonly searchEngine: SearchEngine;
  private readonly diseaseRows: Map<string, number>;
  private readonly microbeRows: Map<string, number>;
  private readonly subtypes: Map<string, string[]>;
  private readonly exposuresByDisease: Map<string, Map<string, string>>;
  private readonly rankingFrames = new Map<RankingPayload, Frame>();

  constructor(readonly payload: ExplorerPayload) {
    const { tables, exposures } = payload;
    this.diseases = new Frame(tables.diseases);
    this.microbes = new Frame(tables.microbes);
    this.summary = new Frame(tables.summary);
    this.papers = new Frame(tables.papers);
    this.cohorts = new Frame(tables.cohorts);
    this.exposureCounts = new Frame(exposures.counts);
    this.exposureEffects = new Frame(exposures.effects);
    this.exposures = new Map(exposures.catalog.map((exposure) => [exposure.name, exposure]));
    this.exposuresByDisease = groupExposuresByDisease(exposures.catalog);
    this.diseaseRows = indexRows(this.diseases, "disease");
    this.microbeRows = indexRows(this.microbes, "microbe");
    this.subtypes = new Map(Object.entries(payload.subtypes));
    this.searchEngine = new SearchEngine(payload.vocabulary, (entity) => this.hasData(entity));
  }

  hasData({ kind, name }: Entity): boolean {
    return { disease: this.diseaseRows, microbe: this.microbeRows, exposure: this.exposures }[kind].has(name);
  }

  isVocabularyDisease(disease: string): boolean {
    return this.payload.vocabulary.keys.disease.some(([name]) => name === disease);
  }

  getDiseaseText(disease: string, key: string): string {
    return this.diseases.getText(this.diseaseRows.get(disease) ?? -1, key);
  }

  getMicrobeText(microbe: string, key: string): string {
    return this.microbes.getText(this.microbeRows.get(microbe) ?? -1, key);
  }

  /** Return the numbers of papers and cohorts of `disease` as text. */
  describeStudies(disease: string): string {
    const row = this.diseaseRows.get(disease) ?? -1;
    return formatStudyCounts(this.diseases.getValue(row, "papers"), this.diseases.getValue(row, "cohorts"));
  }

  /** Return the studied diseases that include `disease`, narrowest first, and those that it includes. */
  findRelatives(disease: string): { broaderDiseases: string[]; subtypes: string[] } {
    if (!this.diseaseRows.has(disease)) {
      const [, broaderDiseases = [], subtypes = []] =
        this.payload.vocabulary.studiedRelatives.find(([name]) => name === disease) ?? [];
      return { broaderDiseases, subtypes };
    }
    const parents = [...this.subtypes].filter(
      ([name, subtypes]) => this.diseaseRows.has(name) && subtypes.includes(disease),
    );
    parents.sort(([, first], [, second]) => first.length - second.length);
    return { broaderDiseases: parents.map(([name]) => name), subtypes: this.subtypes.get(disease) ?? [] };
  }

  /** Return the exposures that are common in `disease`, by their label there, such as "older age". */
  findCommonExposures(disease: string): Map<string, string> {
    return this.exposuresByDisease.get(disease) ?? new Map();
  }

  /** Return the candidates of `disease` at exactly `site` and `rank`, each of which is undefined for its default. */
  findRanking(disease: string, site: string | undefined, rank: string | undefined): Ranking | undefined {
    if (site === "") return undefined;
    const siteKey = site === this.payload.rankingSite ? "" : (site ?? "");
    const ranking = this.payload.rankings.find(
      (candidate) =>
        candidate.site === siteKey && candidate.rank === (rank ?? "") && Object.hasOwn(candidate.notes, disease),
    );
    if (!ranking) return undefined;
    const frame = this.rankingFrames.get(ranking) ?? new Frame(ranking.table);
    this.rankingFrames.set(ranking, frame);
    const rows = frame.selectRows({ disease });
    return {
      frame,
      rows,
      rank: ranking.rank,
      site: frame.getText(rows[0], "site") || (site ?? ""),
      notes: [this.payload.rankingDescription, ...ranking.notes[disease]],
      genericStatement: Object.hasOwn(ranking.generic, disease) ? ranking.generic[disease] : undefined,
    };
  }
}
