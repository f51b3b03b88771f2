name: a row is an envelope if it has the first key of the source's path, and otherwise a tuple
topology:
  sources: {s: {path: data.items, fields: {user_id: int}}}
  streams: {x: {from: s, steps: [{output: out}]}}
batches:
  - push: {s: [{data: {items: [{userId: 1}, {userId: 2}]}}, {user_id: 3}, [4]]}
    outputs: {out: [[1], [2], [3], [4]]}
