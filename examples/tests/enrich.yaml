name: flights are totalled by the table as it stood when they came
topology: ../enrich.yaml
batches:
  - push: {airports: [[DFW, Dallas-Fort Worth, TX, false], [AUS, Austin, TX, false], [SFO, San Francisco, CA, false]]}
  - push: {flights: [[DFW, 10], [AUS, 5], [SFO, -4], [ORD, 30]]}
    outputs: {unknown_origins: [[ORD, 30]]}
  - push: {airports: [[ORD, Chicago, IL, false], [AUS, Austin, TX, true]]}
  - push: {flights: [[ORD, 2], [AUS, 1]]}
    outputs: {unknown_origins: [[AUS, 1]]}
states:
  by_state: [[TX, 2, 7.5], [CA, 1, -4], [IL, 1, 2]]
