# ECDC's final file of variant reports. Credit: ECDC and GISAID.
url: https://opendata.ecdc.europa.eu/covid19/virusvariant/csv/data.csv
path: ecdc/virusvariant.csv
