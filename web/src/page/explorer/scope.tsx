/** The body site and the taxonomic rank to which a view is limited. */

import { type AddressParameters, pushParameters } from "../address";
import { formatSiteName } from "./wording";

const UNSTATED_SITE_PARAMETER = "unstated";

/** An undefined field matches any value. The site "" matches the studies with no site. */
export interface Scope {
  site?: string;
  rank?: string;
}

export function parseScope({ site, rank }: AddressParameters): Scope {
  return { site: site === UNSTATED_SITE_PARAMETER ? "" : site || undefined, rank: rank || undefined };
}

export function formatScopeParameters({ site, rank }: Scope): AddressParameters {
  return { site: site === "" ? UNSTATED_SITE_PARAMETER : site, rank };
}

/** Return `title` followed by the site and rank of `scope`, for figures and file names. */
export function formatSubject(title: string, { site, rank }: Scope): string {
  const filterLabels = [site === undefined ? "" : formatSiteName(site), rank].filter(Boolean);
  return filterLabels.length > 0 ? `${title} (${filterLabels.join(", ")})` : title;
}

interface ScopeSelectProps {
  label: string;
  field: keyof Scope;
  scope: Scope;
  values: string[];
}

function ScopeSelect({ label, field, scope, values }: ScopeSelectProps) {
  const selectedValue = scope[field];
  const options = [...new Set(selectedValue === undefined ? values : [...values, selectedValue])];
  const formatValue = (value: string | undefined) => formatScopeParameters({ [field]: value })[field] ?? "";
  return (
    <label>
      <span>{label}</span>
      <select
        value={formatValue(selectedValue)}
        onChange={(event) => pushParameters({ [field]: event.currentTarget.value || undefined }, true)}
      >
        <option value="">every {field}</option>
        {options.map((value) => (
          <option key={value} value={formatValue(value)}>
            {field === "site" ? formatSiteName(value) : value}
          </option>
        ))}
      </select>
    </label>
  );
}

export function ScopeControls({ scope, sites = [], ranks }: { scope: Scope; sites?: string[]; ranks?: string[] }) {
  const hasSites = sites.some(Boolean) || scope.site !== undefined;
  return (
    <div class="tools scope">
      {hasSites && <ScopeSelect label="Site" field="site" scope={scope} values={sites} />}
      {ranks && <ScopeSelect label="Rank" field="rank" scope={scope} values={ranks} />}
    </div>
  );
}
