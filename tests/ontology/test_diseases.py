"""Resolution of disease names, body sites and subtype relations."""

import pytest

import microbelink as ml
from microbelink.ontology.bundled_tables import read_bundled_rows
from microbelink.ontology.diseases import read_alias_rows, resolve_disease
from microbelink.ontology.mesh import load_descriptors
from microbelink.ontology.sites import get_disease_site, get_site_group, get_specimen_type
from microbelink.ontology.subtypes import is_same_or_broader


@pytest.mark.parametrize(
    ("mesh_id", "labels"),
    [
        (
            "D003424",
            [
                "Crohn Disease",
                "crohn’s disease",
                "Crohns disease",
                "MESH:D003424",
                "MONDO:0005011",
                "EFO_0000384",
                "Crohn's disease (CD)",
            ],
        ),
        ("D003924", ["type 2 diabetes", "Diabetes mellitus, type II", "T2DM"]),
        ("D002446", ["Coeliac disease"]),
        ("D012859", ["Sjögren's syndrome", "Sjogren syndrome"]),
        ("D003967", ["diarrhoea"]),
        ("D009062", ["Oral cancer"]),
    ],
)
def test_spelling_variants_resolve_to_same_descriptor(mesh_id, labels):
    for label in labels:
        resolution = resolve_disease(label)
        assert (resolution.id, resolution.is_narrower) == (mesh_id, False), label


@pytest.mark.parametrize("label", ["Ileal Crohn's disease", "Paediatric Crohn's disease", "Crohn's disease (ileal)"])
def test_qualified_name_resolves_to_narrower_term(label):
    resolution = resolve_disease(label)
    assert (resolution.id, resolution.is_narrower) == ("D003424", True)
    assert resolution.name != "Crohn Disease"


def test_ambiguous_abbreviation_lists_candidates_and_is_resolved_by_id():
    (row,) = ml.resolve(["CD"], diseases=True).to_dict("records")
    assert row["status"] == "ambiguous"
    assert "Crohn Disease" in row["suggestion"]
    assert "Celiac Disease" in row["suggestion"]
    assert resolve_disease("CD", "D002446").name == "Celiac Disease"


def test_every_mesh_disease_resolves_to_itself():
    for mesh_id, descriptor in load_descriptors().items():
        if any(tree_number.startswith(("C", "F03")) for tree_number in descriptor.tree_numbers):
            resolution = resolve_disease(descriptor.name)
            assert resolution.is_exposure or (resolution.id, resolution.status) == (mesh_id, "exact"), descriptor.name


def test_alias_table_headings_exist_in_mesh():
    headings = {descriptor.name for descriptor in load_descriptors().values()}
    assert {row[1] for row in read_bundled_rows("disease-aliases.tsv")} - headings == {""}


def test_hmdad_names_resolve_except_two_unnamed_isolates(hmdad):
    unresolved_names = hmdad.microbes.names[hmdad.microbes.ids == ""].tolist()
    assert all(hmdad.diseases.ids)
    assert unresolved_names == ["Bacterium ic1379", "Swine manure pit bacterium PPC108"]


@pytest.mark.parametrize(
    ("label", "group"),
    [
        *((label, "gut") for label in ("Faeces", "stool", "Gastrointestinal tract", "Feces,Colonic mucosa", "GUT")),
        ("Subgingival plaque", "oral"),
        ("Atherosclerotic plaque", "other"),
        ("Skin of cheek", "skin"),
        ("Nasopharynx", "airway"),
        ("Feces,Mouth", ""),
        ("stool and saliva", ""),
        ("Fecal (breast-fed)", "gut"),
        ("Rumen", "rumen"),
    ],
)
def test_site_label_maps_to_group_idempotently(label, group):
    assert get_site_group(label) == group
    assert get_site_group(group) == group


@pytest.mark.parametrize(
    ("label", "group", "specimen"),
    [
        ("Oral lesion swab", "oral", "swab"),
        ("Colon punch biopsy", "gut", "biopsy"),
        ("ileal biopsy", "gut", "biopsy"),
        ("Cervical esophagus", "gut", ""),
        ("Cervical lymph node", "other", ""),
        ("Nasal polyp", "airway", "biopsy"),
        ("Infant stool (milk fed)", "gut", "stool"),
        ("Stool of breast-fed infants", "gut", "stool"),
        ("Breast skin", "skin", ""),
        ("Breast milk", "breast", ""),
        ("Gall bladder", "gut", ""),
        ("Uterovesical pouch", "other", ""),
        ("Punch biopsy", "tissue", "biopsy"),
    ],
)
def test_label_is_parsed_into_site_group_and_specimen_type(label, group, specimen):
    assert (get_site_group(label), get_specimen_type(label)) == (group, specimen)


@pytest.mark.parametrize(
    ("disease", "site"),
    [
        ("Crohn's disease", "gut"),
        ("gastric cancer", "gut"),
        ("tongue cancer", "oral"),
        ("lung cancer", "airway"),
        ("psoriasis", "skin"),
        ("breast cancer", "breast"),
        ("bladder cancer", "urogenital"),
        ("cervical cancer", "vaginal"),
        ("Parkinson's disease", ""),
        ("Behcet's disease", ""),
    ],
)
def test_disease_maps_to_biopsy_site(disease, site):
    assert get_disease_site(resolve_disease(disease).id) == site


@pytest.mark.parametrize(
    ("disease_name", "subtype_names", "unrelated_names"),
    [
        ("IBD", ["Crohn's", "UC", "Ileal Crohn's disease"], ["IBS", "celiac disease"]),
        ("diabetes", ["T1D", "T2D", "GDM"], ["prediabetes"]),
        ("CRC", ["colon cancer", "colon adenocarcinoma"], ["colorectal adenoma", "advanced colorectal adenoma"]),
        ("adenoma", ["colorectal adenoma", "advanced colorectal adenoma"], ["CRC"]),
        ("oral cancer", ["OSCC", "tongue cancer"], ["oral leukoplakia"]),
        ("head and neck cancer", ["OSCC", "laryngeal cancer"], ["thyroid cancer", "esophageal cancer"]),
        ("rheumatoid arthritis", ["early-onset rheumatoid arthritis"], ["Sjogren's syndrome"]),
        ("pneumonia", ["bacterial pneumonia"], ["COVID-19"]),
        ("CDI", ["rCDI", "pseudomembranous colitis"], ["botulism"]),
        ("autism", ["Autism spectrum disorder", "Asperger syndrome"], ["ADHD"]),
        ("eczema", ["atopic dermatitis", "infantile eczema"], ["psoriasis"]),
        ("depression", ["MDD"], ["bipolar disorder"]),
    ],
)
def test_disease_subsumes_only_its_subtypes(disease_name, subtype_names, unrelated_names):
    disease = resolve_disease(disease_name)
    names = subtype_names + unrelated_names
    assert [
        candidate_name for candidate_name in names if is_same_or_broader(disease, resolve_disease(candidate_name))
    ] == subtype_names


def test_labels_in_hierarchy_corrections_resolve():
    labels = [label for _, _, labels in read_alias_rows("twin", "subtype", "apart") for label in labels]
    assert [label for label in labels if not resolve_disease(label).id] == []
