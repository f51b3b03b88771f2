name: ranking
sources:
  scores: {fields: {game: int, score: int}}
views:
  best: select * from (select *, row_number() over (partition by game order by score desc) as place from scores) ranked where place <= 2
  doubled: select game, place, score * 2 as score from best
