// The fields for a table of abundances, which are populated from its metadata.
import { useContext } from "preact/hooks";
import { settings } from "./api";
import { filterEntries, getGroupOptions, setOptions } from "./draft";
import { Checkbox, CheckboxListField, FieldGroup, FormContext, SelectField, toggleItem, useOption } from "./fields";
import type { Level, MetadataColumn } from "./types";

/** The checkboxes that pool `levels` into the option `name`. Checking a level removes it from `oppositeName`. */
function GroupField({ name, oppositeName, levels }: { name: string; oppositeName: string; levels: Level[] }) {
  const { editDraft } = useContext(FormContext);
  const [groups] = useOption<string[]>(name, []);
  const [oppositeGroups] = useOption<string[]>(oppositeName, []);
  const selectedLevels = levels.filter((level) => groups.includes(level.value));
  const sampleCount = selectedLevels.reduce((sum, level) => sum + level.subsetCount, 0);
  const absentGroups = groups.filter((group) => !levels.some((level) => level.value === group));
  const rows = [...levels, ...absentGroups.map((value) => ({ value, label: value, subsetCount: 0 }))];
  function toggleGroup(group: string, isChecked: boolean) {
    const options = {
      [name]: toggleItem(groups, group, isChecked),
      [oppositeName]: toggleItem(oppositeGroups, group, false),
    };
    editDraft((draft) => setOptions(draft, options));
  }
  const hint =
    groups.length > 0 ? `${sampleCount} samples${groups.length > 1 ? ", pooled" : ""}.` : "Check one or more.";
  return (
    <FieldGroup name={name} hint={hint}>
      <div class="choices">
        {rows.map((level) => (
          <Checkbox
            key={level.value}
            label={`${level.label} (${level.subsetCount})`}
            isChecked={groups.includes(level.value)}
            onToggle={(isChecked) => toggleGroup(level.value, isChecked)}
          />
        ))}
      </div>
    </FieldGroup>
  );
}

function SubsetField({ columns }: { columns: MetadataColumn[] }) {
  const [subset, setSubset] = useOption<Record<string, string[]>>("subset", {});
  const unusedColumns = columns.filter(
    ({ name, levels }) => levels && levels.length > 1 && !Object.hasOwn(subset, name),
  );
  return (
    <FieldGroup name="subset" hint="Test only the samples that have a checked value in each of these columns.">
      {Object.entries(subset).map(([name, values]) => {
        const levels = columns.find((column) => column.name === name)?.levels ?? [];
        return (
          <fieldset class="condition" key={name}>
            <legend>{name}</legend>
            <div class="choices">
              {levels.map((level) => (
                <Checkbox
                  key={level.value}
                  label={`${level.label} (${level.count})`}
                  isChecked={values.includes(level.value)}
                  onToggle={(isChecked) => setSubset({ ...subset, [name]: toggleItem(values, level.value, isChecked) })}
                />
              ))}
            </div>
            <button type="button" onClick={() => setSubset(filterEntries(subset, (key) => key !== name))}>
              Remove condition
            </button>
          </fieldset>
        );
      })}
      <select
        aria-label={`Add a column to the ${settings.optionLabels.subset.toLowerCase()}`}
        value=""
        onChange={(event) => setSubset({ ...subset, [event.currentTarget.value]: [] })}
      >
        <option value="">Add a column…</option>
        {unusedColumns.map(({ name }) => (
          <option key={name} value={name}>
            {name}
          </option>
        ))}
      </select>
    </FieldGroup>
  );
}

export function SampleFields({ columns }: { columns: MetadataColumn[] }) {
  const { editDraft, vocabulary } = useContext(FormContext);
  const [group] = useOption<string>("group", "");
  const findColumn = (name: string) => columns.find((column) => column.name === name);
  const levels = findColumn(group)?.levels;
  const otherColumns = columns.filter((column) => column.name !== group);
  const otherNames = otherColumns.map((column) => column.name);
  return (
    <>
      <SelectField
        name="group"
        emptyLabel="Choose…"
        values={columns.filter((column) => column.isGrouping).map((column) => column.name)}
        onSelect={(name) => editDraft((draft) => setOptions(draft, getGroupOptions(findColumn(name))))}
      />
      <SelectField
        name="method"
        emptyLabel={`${vocabulary?.methods[0]} (default)`}
        values={vocabulary?.methods.slice(1) ?? []}
        hint="The default ranks relative abundances. LinDA and ANCOM-BC2 correct for composition."
      />
      {levels && <GroupField name="case" oppositeName="control" levels={levels} />}
      {levels && <GroupField name="control" oppositeName="case" levels={levels} />}
      <CheckboxListField
        name="adjust"
        values={otherColumns.filter((column) => !column.isId).map((column) => column.name)}
        hint="The columns to adjust for, such as age."
      />
      <SelectField name="subject" emptyLabel="None" values={otherNames} hint="Repeated samples count once." />
      <SelectField name="block" emptyLabel="None" values={otherNames} hint="Compare within families or batches." />
      <SubsetField columns={otherColumns} />
    </>
  );
}
