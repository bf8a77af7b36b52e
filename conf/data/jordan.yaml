# Jordan's daily COVID-19 test positivity to March 2022, from Our World in Data (CC BY 4.0).
_target_: outbreaklab.data.sources.jordan.Jordan
target: positive_rate
file:
  url: https://raw.githubusercontent.com/pr56/F20DVlab3/3d1348fe02ccc7977172b1a6a3e65c5bde8cc441/Jordan.csv
  path: jordan/owid_Jordan.csv
  sha256: c1f4aaa6618bb90f36cecc3f38b4f3c67abd803e280219c3d29972580ab1865f
