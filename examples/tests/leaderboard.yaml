name: the fourth moves up when a score is struck
topology: ../leaderboard.yaml
batches:
  - push: {scores: [[1, go, ann, 50], [2, go, bob, 40], [3, go, cy, 30], [4, go, di, 20], [5, go, ann, 5]]}
  - push: {scores: [[6, go, di, 1]]}
    outputs: {podium_changes: []}
  - delete: {scores: [[3]]}
    outputs: {podium_changes: [[go, 3, cy, 30, delete], [go, 3, di, 21, insert]]}
states:
  podium: [[go, 1, ann, 55], [go, 2, bob, 40], [go, 3, di, 21]]
---
name: a banned player leaves every game, and comes back when the ban is lifted
topology: ../leaderboard.yaml
batches:
  - push: {scores: [[1, go, ann, 50], [2, go, bob, 40], [3, chess, ann, 7]]}
  - push: {bans: [[ann], [bob]]}
  - delete: {bans: [[bob]]}
states:
  podium: [[go, 1, bob, 40]]
