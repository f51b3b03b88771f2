name: leaderboard
description: Ranks the three best players of each game, and moves others up when a score is struck or a player is banned.

sources:
  scores:
    key: [id]
    fields: {id: int, game: text, player: text, points: int}
  bans:
    key: [player]
    fields: {player: text}

views:
  totals: |
    select game, player, sum(points) as points
    from scores
    where player not in (select player from bans)
    group by game, player

  podium:
    # Follow it with: tine tail leaderboard podium_changes
    output: podium_changes
    sql: |
      select game, place, player, points
      from (select *, row_number() over (partition by game order by points desc, player) as place from totals) ranked
      where place <= 3
      order by game, place
