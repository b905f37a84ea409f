// The sections of the form below the files.
import { useContext } from "preact/hooks";
import {
  CheckboxListField,
  FieldGroup,
  FlagField,
  FormContext,
  LinesField,
  Questions,
  SelectField,
  Suggestions,
  TextField,
  useOption,
} from "./fields";
import { SampleFields } from "./SampleFields";
import type { Analysis, Form, Table } from "./types";

const ANALYSIS_LABELS: Record<Analysis, string> = {
  match: "Match: compare my study with the published evidence",
  validate: "Validate: estimate my signature's AUC in public cohorts",
};
const THRESHOLD_HINT = "The false discovery rate or, without q values, the largest P.";

export function AnalysisField() {
  const { draft, editDraft } = useContext(FormContext);
  return (
    <fieldset class="option wide analysis">
      <legend>Analysis</legend>
      {(Object.keys(ANALYSIS_LABELS) as Analysis[]).map((analysis) => (
        <label class="choice" key={analysis}>
          <input
            type="radio"
            name="analysis"
            checked={draft.analysis === analysis}
            onChange={() => editDraft((current) => ({ ...current, analysis }))}
          />
          <span>{ANALYSIS_LABELS[analysis]}</span>
        </label>
      ))}
    </fieldset>
  );
}

function ResultFields() {
  return (
    <>
      <TextField name="covariate" hint="The term to read, if the file has several." />
      <SelectField
        name="positive"
        emptyLabel="As the file says"
        values={["cases", "controls"]}
        hint="Where a high effect is more abundant, if the file names no groups."
      />
      <LinesField name="case" hint="One per line, if their names do not identify them." />
      <LinesField name="control" hint="One per line." />
    </>
  );
}

export function StudySection({ form }: { form: Form }) {
  const { check } = useContext(FormContext);
  return (
    <section aria-labelledby="study-heading">
      <h2 id="study-heading">Your study</h2>
      <div class="options">
        <Questions fields={["files"]} />
        {form.files.taxa && <Questions fields={["study", ""]} />}
        {form.files.taxa && <ResultFields />}
        {form.files.abundances && check?.columns && <SampleFields columns={check.columns} />}
        {form.files.abundances && <Questions fields={["study", ""]} />}
        <TextField name="threshold" placeholder="0.05" hint={THRESHOLD_HINT} />
      </div>
    </section>
  );
}

export function EvidenceSection({ form, isCheckCurrent }: { form: Form; isCheckCurrent: boolean }) {
  const { check, vocabulary } = useContext(FormContext);
  const isMatch = form.analysis === "match";
  const currentCheck = isCheckCurrent ? check : null;
  const diseaseHint = isMatch
    ? "Optional. With it, each taxon gets a verdict."
    : "The disease that the signature is for.";
  const siteHint = isMatch ? "By default, inferred from the taxa." : "By default, the one with most cohorts.";
  return (
    <section aria-labelledby="evidence-heading">
      <h2 id="evidence-heading">The evidence</h2>
      <div class="options">
        <TextField
          name="disease"
          suggestions={vocabulary?.diseases ?? []}
          resetOptions={{ new_disease: false }}
          hint={currentCheck?.diseaseName ? `Read as ${currentCheck.diseaseName}.` : diseaseHint}
        />
        <TextField
          name="site"
          suggestions={[...(vocabulary?.sites ?? []), "stool", "saliva"]}
          hint={currentCheck?.siteName ? `Read as the ${currentCheck.siteName} site.` : siteHint}
        />
        <Questions fields={["disease"]} />
        {isMatch ? (
          <FlagField
            name="prior"
            isDisabled={!form.options.disease}
            hint="Weight the false discovery rate by what is known of the disease."
          />
        ) : (
          <SelectField name="specimen" emptyLabel="Any" values={vocabulary?.specimens ?? []} />
        )}
      </div>
    </section>
  );
}

function ColumnRolesField({ form, study }: { form: Form; study?: Table }) {
  const { check, vocabulary } = useContext(FormContext);
  const [headerByRole, setHeaders] = useOption<Record<string, string>>("columns", {});
  const resultRoles = [...(vocabulary?.columnRoles ?? []), ...(form.analysis === "validate" ? ["weight"] : [])];
  const roles = form.files.abundances ? ["sample", "microbe"] : resultRoles;
  return (
    <FieldGroup name="columns" hint="A header or a column number. An empty role is detected.">
      <div class="column-roles">
        {[...new Set([...roles, ...Object.keys(headerByRole)])].map((role) => (
          <label key={role}>
            {role}
            <input
              type="text"
              list={role === "sample" ? "metadata-headers" : "study-headers"}
              value={headerByRole[role] ?? ""}
              onInput={(event) => setHeaders({ ...headerByRole, [role]: event.currentTarget.value })}
            />
          </label>
        ))}
      </div>
      <Suggestions id="study-headers" values={study?.headers ?? []} />
      <Suggestions id="metadata-headers" values={check?.metadataHeaders ?? []} />
    </FieldGroup>
  );
}

export function AdvancedSection({ form, study }: { form: Form; study?: Table }) {
  const { vocabulary } = useContext(FormContext);
  const isMatch = form.analysis === "match";
  return (
    <details class="advanced">
      <summary>More options</summary>
      <h3>Reading the file</h3>
      <div class="options">
        {!form.files.abundances && <SelectField name="tool" emptyLabel="Detect" values={vocabulary?.tools ?? []} />}
        {!form.files.abundances && <FlagField name="all_rows" hint="For a file with no significance column." />}
        <FlagField name="reverse" />
        <ColumnRolesField form={form} study={study} />
      </div>
      <h3>Selecting the evidence</h3>
      <div class="options">
        <LinesField name="exclude_study" hint="A PMID, DOI or BioProject per line." />
        <CheckboxListField
          name="design"
          values={vocabulary?.designs ?? []}
          hint="The contrasts that count as evidence. With none checked, the server's."
        />
        <FlagField name="exact" hint="Do not pool the disease with its subtypes." />
        {isMatch && (
          <FlagField name="new_disease" isDisabled={!form.options.disease} hint="No vocabulary or study names it." />
        )}
        <FlagField name="keep_names" hint="Do not merge the synonyms in the evidence." />
      </div>
      <h3>Computing</h3>
      <div class="options">
        {isMatch && (
          <>
            <SelectField
              name="model"
              emptyLabel={`The server's (${vocabulary?.defaultModel ?? "loading"})`}
              values={vocabulary?.models ?? []}
              hint="It suggests further taxa for the disease."
            />
            <LinesField name="parameters" hint="One per line, such as penalty=50." />
            <TextField name="top" placeholder="20" hint="Of diseases and suggestions; 0 for all." />
          </>
        )}
        <TextField name="seed" placeholder={String(vocabulary?.defaultSeed ?? "")} />
      </div>
    </details>
  );
}
