# Daily COVID-19 cases by country from Johns Hopkins CSSE (CC BY 4.0). data.series=deaths gives deaths.
_target_: outbreaklab.data.sources.jhu.Jhu
series: confirmed
difference: true
file:
  url: https://raw.githubusercontent.com/CSSEGISandData/COVID-19/master/csse_covid_19_data/csse_covid_19_time_series/time_series_covid19_${..series}_global.csv
  path: jhu/time_series_covid19_${..series}_global.csv
