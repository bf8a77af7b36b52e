"""The script that Streamlit runs for every interaction."""

import streamlit as st

from outbreaklab.app.checklist_page import checklist
from outbreaklab.app.display import add_styles, faults_shown
from outbreaklab.app.forecast_page import forecast
from outbreaklab.app.networks_page import networks
from outbreaklab.app.session import join_visit
from outbreaklab.app.variants_page import variants

st.set_page_config("outbreaklab", layout="wide")
add_styles()
pages = [
    st.Page(forecast, title="Forecast", default=True),
    st.Page(networks, title="Symptom networks"),
    st.Page(checklist, title="Symptom checklist"),
    st.Page(variants, title="Variants"),
]
page = st.navigation(pages, position="top")
join_visit()
with faults_shown():
    page.run()
