# Our World in Data's COVID-19 table (CC BY 4.0), from its frozen repository.
url: https://raw.githubusercontent.com/owid/covid-19-data/master/public/data/owid-covid-data.csv
path: owid/owid-covid-data.csv
