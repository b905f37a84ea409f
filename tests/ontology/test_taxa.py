"""Resolution of taxon labels, with overrides and with a custom taxdump."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import microbelink as ml
from microbelink.ontology.bundled_tables import TABLES_DIRECTORY, read_bundled_rows
from microbelink.ontology.resolver import NameResolver
from tests.profiles import scale_example_count

NAME_RESOLVER = NameResolver()
FUNGI_TAXID = 4751
MAX_BUNDLED_TABLE_BYTES = 15_000_000


@pytest.mark.parametrize(
    ("label", "taxid", "status"),
    [
        ("Proteobacteria", "1224", "synonym"),
        ("  escherichia_COLI ", "562", "exact"),
        ("Bacteroides vulgatus", "821", "synonym"),
        ("541000", "216572", "synonym"),
        ("NCBITaxon:853", "853", "exact"),
        ("1591", "1578", "approximate"),
        ("Prevotella sp.", "838", "exact"),
        ("Morganella", "581", "exact"),
        ("Fusobacteria", "32066", "synonym"),
        ("c__Fusobacteria", "203490", "synonym"),
        ("Bacteria(100);Actinobacteria(100);Actinobacteria(98);", "1760", "synonym"),
        ("k__Bacteria; g__Roseburia; s__hominis", "301301", "exact"),
        ("k__Bacteria|g__Blautia|s__Blautia_wexlerae|t__SGB4837", "418240", "exact"),
        ("k__Bacteria.p__Firmicutes.g__Dorea", "189330", "exact"),
        ("Kingdom:Bacteria_Phylum:Firmicutes", "1239", "synonym"),
        ("d__Bacteria;f__Lachnospiraceae;g__uncultured", "186803", "approximate"),
        ("Lachnospiraceae_unclassified", "186803", "approximate"),
        ("s__Prevotella copri_A", "165179", "approximate"),
        ("[Eubacterium]_hallii_group", "39488", "approximate"),
        ("Ruminococcus_sp_5_1_39BFAA", "457412", "exact"),
        ("S. aureus", "1280", "approximate"),
        ("g__[Ruminococcus]", "", "unresolved"),
        ("Clostridium cluster XIVa", "", "unresolved"),
        ("Clostridium coccoides group", "", "unresolved"),
        ("Streptococcus mitis/oralis", "", "unresolved"),
        ("Prevotella; Dorea", "", "ambiguous"),
        ("Lachnospiraceae; Dorea", "189330", "exact"),
        ("g__Blautia;s__uncultured_Firmicutes", "572511", "approximate"),
        ("f__Lachnospiraceae;g__Clostridium_Q", "", "unresolved"),
        ("f__Lachnospiraceae.g___Ruminococcus_", "", "unresolved"),
        ("s__Prevotella_copri_clade_A", "165179", "approximate"),
        ("ASV12_Blautia", "572511", "approximate"),
        ("Homo sapiens", "", "unresolved"),
    ],
)
def test_label_resolves_to_expected_taxid_and_status(label, taxid, status):
    resolution = NAME_RESOLVER.resolve_taxon(label)
    assert (resolution.id, resolution.status) == (taxid, status)


@pytest.mark.parametrize(
    ("label", "expected_name"),
    [
        ("Faecalibacteriumprausnitzii", "Faecalibacterium prausnitzii"),
        ("Bacteria.Firmicutes.Clostridia.Clostridiales.Lachnospiraceae.Dorea.Dorealongicatena", "Dorea longicatena"),
        ("CandidatusSaccharimonas", "Candidatus Saccharimonas"),
        ("Genus:g__Dorea", "Dorea"),
        ("species-Prevotella_copri", "Segatella copri"),
        ("g__.Ruminococcus..gnavus", "Mediterraneibacter gnavus"),
        ("Firmicutes.Clostridia.Clostridiales.Lachnospiraceae.Blautia", "Blautia"),
        ("Bacteria_Firmicutes_Clostridia_Clostridiales_Lachnospiraceae_Roseburia_R.faecis", "Roseburia faecis"),
        ("f__Lachnospiraceae;g__Blautia;s__", "Blautia"),
    ],
)
def test_reformatted_label_resolves_without_near_match(label, expected_name):
    resolution = NAME_RESOLVER.resolve_taxon(label)
    assert (resolution.name, resolution.is_near_match) == (expected_name, False)


@pytest.mark.parametrize(
    ("label", "expected_name"),
    [
        ("Faecalibacterium_SGB15315", "Faecalibacterium"),
        ("Blautia_A sp900066165", "Blautia"),
        ("[Eubacterium] hallii group", "Anaerobutyricum hallii"),
        ("_Eubacterium_halliigroup", "Anaerobutyricum hallii"),
        ("X.Ruminococcus..gnavus.group", "Mediterraneibacter gnavus"),
        ("Christensenellaceae R-7 group", "Christensenellaceae"),
        ("ChristensenellaceaeR_7group", "Christensenellaceae"),
        ("Lachnospiraceae_NK4A136_group", "Lachnospiraceae"),
        ("Prevotella 9", "Prevotella"),
        ("Prevotella9", "Prevotella"),
        ("Escherichia-Shigella", "Escherichia"),
        ("Allorhizobium-Neorhizobium-Pararhizobium-Rhizobium", "Rhizobium"),
        ("Bacteroides vulgatus et rel.", "Phocaeicola vulgatus"),
        ("g__norank_f__Muribaculaceae", "Muribaculaceae"),
        ("f__Ruminococcaceae|g__Ruminococcaceae_g__", "Oscillospiraceae"),
        ("k__Bacteria;f__Lachnospiraceae;__", "Lachnospiraceae"),
        ("Lachnospiraceae (OTU 21)", "Lachnospiraceae"),
    ],
)
def test_database_specific_label_resolves_as_near_match(label, expected_name):
    resolution = NAME_RESOLVER.resolve_taxon(label)
    assert (resolution.name, resolution.is_near_match) == (expected_name, True)


@pytest.mark.parametrize(
    "label",
    [
        "f__Oscillospiraceae|g__GGB9699|s__GGB9699_SGB15216",
        "f__Oscillospiraceae;g__UCG-002",
        "Clostridiaceae_unclassified_SGB4747",
        "Lachnospiraceae bacterium ZZ99",
        "uncultured bacterium",
        "g__.Ruminococcus.",
        "[Eubacterium] CAG 9999",
        "Clostridium_XlVa",
        "Bacteroides uniformes",
        "Bacteroidesuniformes",
        "Bacteroides phage X99",
        "Prevotella-Dorea",
    ],
)
def test_uncertain_label_is_unresolved(label):
    assert NAME_RESOLVER.resolve_taxon(label).status == "unresolved"


def test_genus_name_takes_precedence_over_unnamed_species_taxid():
    assert not NAME_RESOLVER.resolve_taxon("Lactobacillus", "1591").is_near_match
    assert NAME_RESOLVER.resolve_taxon("", "1591").is_near_match


def test_external_reference_names_resolve_as_expected(find_external_file):
    expected = pd.read_csv(
        find_external_file("../../inputs/names.tsv"), sep="\t", dtype={"input": str, "taxid": "Int64"}
    )
    result = ml.resolve(find_external_file("../../inputs/names.tsv"))
    assert result["id"].equals(expected["taxid"].rename("id"))
    assert result["status"].tolist() == expected["status"].tolist()


@pytest.mark.parametrize("header", ["", "Taxon\n"])
def test_lineage_list_preserves_input_labels(tmp_path, header):
    labels = [
        "k__Bacteria; g__Dorea",
        "Bacteria(100);Firmicutes(100);",
        "k__Bacteria; p__Firmicutes; g__Blautia",
        "562",
    ]
    (tmp_path / "list.txt").write_text(header + "\n".join(labels))
    result = ml.resolve(tmp_path / "list.txt")
    assert result["input"].tolist() == labels
    assert result["id"].tolist() == [189330, 1239, 572511, 562]


def test_row_numbers_are_not_parsed_as_taxids(tmp_path):
    (tmp_path / "list.txt").write_text("1\tDorea\n2\tBlautia\n")
    assert ml.resolve(tmp_path / "list.txt")["id"].tolist() == [189330, 572511]


def test_misspelled_name_is_unresolved_with_suggestion():
    (row,) = ml.resolve(["Akermansia muciniphila"]).to_dict("records")
    assert (row["status"], row["suggestion"]) == ("unresolved", "Akkermansia muciniphila")


def test_lineage_disambiguates_homonym():
    resolution = NAME_RESOLVER.resolve_taxon("k__Fungi;p__Basidiomycota;g__Morganella")
    assert FUNGI_TAXID in NAME_RESOLVER.taxon_resolver.taxonomy.get_lineage(int(resolution.id))


def test_alias_resolves_unless_relation_is_none():
    for label, relation, _ in read_bundled_rows("taxon-aliases.tsv"):
        assert bool(NAME_RESOLVER.resolve_taxon(label).id) == (relation != "none"), label


def test_bundled_tables_are_within_size_limit():
    table_paths = TABLES_DIRECTORY.parents[1].glob("*/tables/*")
    assert sum(path.stat().st_size for path in table_paths) < MAX_BUNDLED_TABLE_BYTES


def test_overrides_are_applied_and_validated(tmp_path):
    overrides_path = tmp_path / "overrides.csv"
    overrides_path.write_text("input,id\nUCG-002,Oscillospiraceae\nFirmicutes,\nour cohort,D003424\n")
    assert ml.resolve(["f__X;g__UCG-002", "Firmicutes"], overrides=overrides_path)["id"].tolist() == [216572, pd.NA]
    assert ml.resolve(["Our cohort"], diseases=True, overrides=overrides_path)["name"].tolist() == ["Crohn Disease"]
    with pytest.raises(ml.InputError, match="no taxon or disease"):
        ml.resolve(["Dorea"], overrides={"Dorea": "Nothing known"})


def test_custom_taxdump_resolves_names_synonyms_and_merged_taxids(tmp_path):
    def write_dmp_file(file_name, rows):
        (tmp_path / file_name).write_text("".join("\t|\t".join(map(str, row)) + "\t|\n" for row in rows))

    write_dmp_file("nodes.dmp", [(1, 1, "no rank", ""), (2, 1, "domain", ""), (9000001, 2, "genus", "")])
    scientific_names = [(1, "root"), (2, "Bacteria"), (9000001, "Novibacter")]
    name_rows = [(taxid, taxon_name, "", "scientific name") for taxid, taxon_name in scientific_names]
    write_dmp_file("names.dmp", [*name_rows, (9000001, "Veteribacter", "", "synonym")])
    write_dmp_file("merged.dmp", [(77, 9000001)])
    result = ml.resolve(["Novibacter", "Veteribacter", "77"], taxdump=tmp_path)
    assert result["id"].tolist() == [9000001] * 3
    assert result["status"].tolist() == ["exact", "synonym", "synonym"]
    with pytest.raises(ml.InputError, match="not an NCBI taxdump"):
        ml.resolve(["Dorea"], taxdump=tmp_path / "names.dmp")


RANK_PREFIXES = ["k__", "g__", "s__", "D_5__", "Genus:"]
PUNCTUATION = [";", "|", ".", "_", " ", "[", "]"]
TAXON_FRAGMENTS = ["(100)", "sp.", "group", "_A", "E.", "Bacteria", "Blautia", "coli", "uncultured", "562"]
NON_ASCII_CHARACTERS = ["٣", "²", "é"]
DISEASE_FRAGMENTS = ["chronic ", "CD", "(", ")", "MONDO:"]
LABEL_FRAGMENTS = RANK_PREFIXES + PUNCTUATION + TAXON_FRAGMENTS + NON_ASCII_CHARACTERS + DISEASE_FRAGMENTS


@settings(max_examples=scale_example_count(500))
@given(st.lists(st.sampled_from(LABEL_FRAGMENTS) | st.text(max_size=4), max_size=10).map("".join))
def test_resolution_of_arbitrary_label_is_idempotent(label):
    for resolve_label in (NAME_RESOLVER.resolve_taxon, NAME_RESOLVER.resolve_disease):
        resolution = resolve_label(label)
        assert not resolution.id or resolution.status in ("exact", "synonym", "approximate")
        if resolution.id:
            assert resolve_label(resolution.name, resolution.id).id == resolution.id
    assert isinstance(NAME_RESOLVER.taxon_resolver.suggest_name(label), str)
