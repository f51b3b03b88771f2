name: someone who follows two authors of a URL is reached once
topology: ../reach.yaml
batches:
  - push: {follows: [[a1, f1], [a1, f2], [a2, f2], [a2, f3], [a3, f4]]}
  - push: {posts: [[example.com/a, a1], [example.com/a, a2], [example.com/b, a3], [example.com/c, a4]]}
  - push: {follows: [[a3, f5]]}
queries:
  - {name: reach, args: {url: example.com/a}, rows: [[3]]}
  - {name: reach, args: {url: example.com/b}, rows: [[2]]}
  - {name: reach, args: {url: example.com/c}, rows: [[0]]}
  - {name: reach, args: {url: example.com/never-posted}, rows: [[0]]}
