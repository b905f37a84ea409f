"""Classification of contrast designs from group names."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from microbelink.io.designs import ContrastDesign, classify_design

CASE_CONTROL_CONTRASTS = [
    ("colorectal cancer", "yCRC", "yControl"),
    ("gout", "Gout patients without treatment", "Healthy controls"),
    ("obesity", "obese children", "normal weight children"),
    ("HIV infection", "HIV+", "HIV-"),
    ("asthma", "patients", "people without asthma"),
    ("gastric cancer", "tumor tissue", "adjacent non-tumor tissue"),
    ("psoriasis", "lesional skin", "non-lesional skin"),
    ("hepatic encephalopathy", "cirrhosis with hepatic encephalopathy", "cirrhosis without hepatic encephalopathy"),
    ("NAFLD", "non-alcoholic fatty liver disease", "healthy volunteers"),
]


@pytest.mark.parametrize(("disease", "cases", "controls"), CASE_CONTROL_CONTRASTS)
def test_case_control_is_detected_in_either_group_order(disease, cases, controls):
    assert classify_design(disease, cases, controls) == ContrastDesign("case-control")
    assert classify_design(disease, controls, cases) == ContrastDesign("case-control", is_reversed=True)


@pytest.mark.parametrize(
    ("disease", "group", "reference", "expected_design"),
    [
        ("lymphoma", "post-chemotherapy", "pre-chemotherapy", "intervention"),
        ("colorectal cancer", "Aspirin", "Placebo", "intervention"),
        ("colorectal cancer", "probiotic group", "control group", "intervention"),
        ("melanoma", "Responders", "Non-responders", "within-disease"),
        ("colorectal cancer", "Patients with CRC recurrence", "Patients without CRC recurrence", "within-disease"),
        ("Crohn's disease", "Crohn disease, ASCA positive", "Crohn disease, ASCA negative", "within-disease"),
        ("asthma", "exacerbated asthma", "non-exacerbated asthma", "within-disease"),
        ("ulcerative colitis", "ulcerative colitis", "Crohn's disease", "between-diseases"),
        ("COVID-19", "COVID-19 patients", "Non-COVID-19 pneumonia", "between-diseases"),
        ("melanoma", "Colitis", "No colitis", "other"),
        ("periodontitis", "rheumatoid arthritis", "no rheumatoid arthritis", "other"),
        ("colorectal cancer", "Current smokers", "Non-smokers", "other"),
        ("COVID-19", "Recovered COVID-19 patients", "Healthy controls", "other"),
        ("asthma", "maternal asthma", "no asthma", "other"),
        ("gout", "Group B", "Group A", "other"),
    ],
)
def test_other_designs_are_independent_of_group_order(disease, group, reference, expected_design):
    assert classify_design(disease, group, reference).name == expected_design
    assert classify_design(disease, reference, group).name == expected_design


@given(st.text(max_size=30) | st.sampled_from([group_name for row in CASE_CONTROL_CONTRASTS for group_name in row]))
def test_identical_groups_are_not_case_control(group_name):
    assert classify_design("asthma", group_name, group_name, group_name).name != "case-control"
