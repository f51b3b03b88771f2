name: words are runs of letters, in any case, counted across batches
topology: ../wordcount.yaml
batches:
  - push: {sentences: [["The cat sat."], ["  THE dog's bone, 42 times!"]]}
  - push: {sentences: [["the cat"], ["..."]]}
states:
  counts: [[the, 3], [cat, 2], [sat, 1], [dog, 1], [s, 1], [bone, 1], [times, 1]]
queries:
  - {name: total, args: {args: The cat unicorn}, rows: [[5]]}
  - {name: total, args: {args: unicorn}, rows: [[0]]}
