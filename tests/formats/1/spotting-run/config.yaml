dataset: table
roots:
- /data/clips/events.csv
protocol: spotting
methods:
- motion
- lbp
set:
  lbp.threshold: 0.3
