# What the handlers' Swagger 2 comments cannot say: bodies of several media types, parameters with free names, and
# examples. A JSON example is written as text, which keeps the order of its keys.
# Package api's tests send the example requests to a server, and compare its answers with these.

parameterExamples:
  name: sentences
  topology: wordcount
  source: sentences
  state: counts
  query: total
  output: changed
  sink: notify
  order_by: -count,word
  batch_id: "1"
  id: "1"

# By the @ID in a handler's comment.
operations:
  createTopology:
    requestBody:
      required: true
      description: The topology. /v1/topology.schema.json has its schema.
      content:
        application/json:
          schema: {type: object}
          example: |
            {
              "name": "wordcount",
              "sources": {"sentences": {"fields": {"sentence": "text"}}},
              "streams": {"words": {"from": "sentences", "steps": [
                {"explode": {"word": "string_to_array(lower(sentence), ' ')"}},
                {"group_by": ["word"]},
                {"persistent_aggregate": {"state": "counts", "values": {"count": "count(*)"}}},
                {"output": "changed"}
              ]}},
              "queries": {"total": {"fields": {"args": "text"}, "steps": [
                {"explode": {"word": "string_to_array(args, ' ')"}},
                {"state_query": {"state": "counts", "key": ["word"], "values": {"n": "count"}}},
                {"aggregate": {"total": "sum(n)"}}
              ]}}
            }
        application/yaml:
          schema: {type: string}
          example: |
            name: wordcount
            sources:
              sentences:
                fields: {sentence: text}
            streams:
              words:
                from: sentences
                steps:
                  - explode: {word: "string_to_array(lower(sentence), ' ')"}
                  - group_by: [word]
                  - persistent_aggregate:
                      state: counts
                      values: {count: count(*)}
                  - output: changed
            queries:
              total:
                fields: {args: text}
                steps:
                  - explode: {word: "string_to_array(args, ' ')"}
                  - state_query: {state: counts, key: [word], values: {n: count}}
                  - aggregate: {total: sum(n)}

  putTopology:
    requestBody:
      required: true
      description: The topology. /v1/topology.schema.json has its schema.
      content:
        application/json:
          schema: {type: object}
          example: |
            {
              "sources": {"sentences": {"fields": {"sentence": "text"}}},
              "streams": {"words": {"from": "sentences", "steps": [
                {"explode": {"word": "string_to_array(lower(sentence), ' ')"}},
                {"group_by": ["word"]},
                {"persistent_aggregate": {"state": "counts", "values": {"count": "count(*)", "seen": "max(now())"}}},
                {"output": "changed"}
              ]}},
              "queries": {"total": {"fields": {"args": "text"}, "steps": [
                {"explode": {"word": "string_to_array(args, ' ')"}},
                {"state_query": {"state": "counts", "key": ["word"], "values": {"n": "count"}}},
                {"aggregate": {"total": "sum(n)"}}
              ]}}
            }
        application/yaml:
          schema: {type: string}
          example: |
            sources:
              sentences:
                fields: {sentence: text}
            streams:
              words:
                from: sentences
                steps:
                  - explode: {word: "string_to_array(lower(sentence), ' ')"}
                  - group_by: [word]
                  - persistent_aggregate:
                      state: counts
                      values: {count: count(*), seen: max(now())}
                  - output: changed
            queries:
              total:
                fields: {args: text}
                steps:
                  - explode: {word: "string_to_array(args, ' ')"}
                  - state_query: {state: counts, key: [word], values: {n: count}}
                  - aggregate: {total: sum(n)}

  getJob:
    examples:
      "200":
        application/json: |
          {
            "id": 1, "status": "running", "accepted_batch_id": 1, "committed_batch_id": 1,
            "accepted_tuples": 2, "committed_tuples": 2, "lag": 0,
            "dead_letters": {}, "duplicates": 0, "connectors": [], "node": "node-1", "error": null
          }

  getPlan:
    examples:
      "200":
        application/json: |
          {
            "stages": [
              {"id": 0, "parallelism": 1, "steps": ["sources.sentences", "streams.words.steps[0]"]},
              {"id": 1, "parallelism": 1, "steps": ["streams.words.steps[1]", "streams.words.steps[2]", "streams.words.steps[3]"]}
            ],
            "edges": [{"from": 0, "to": 1, "grouping": "partition_by", "key": ["word"]}],
            "batch_groups": [["sentences", "words"]]
          }
        text/plain: |
          flowchart TD
            s0["stage 0 × 1<br/>sources.sentences<br/>streams.words.steps[0]"]
            s1["stage 1 × 1<br/>streams.words.steps[1]<br/>streams.words.steps[2]<br/>streams.words.steps[3]"]
            s0 -->|"partition_by word"| s1

  draftTopology:
    requestBody:
      required: true
      description: A file in any format, or its first MiB. The content type is not looked at.
      content:
        application/json:
          schema: {type: array, items: {type: object}}
          example: |
            [{"amount":12.5,"region":"North"}]
    examples:
      "200":
        application/json: |
          {
            "document": "name: sentences\n\nsources:\n  events:\n    fields:\n      amount: decimal\n      region: text\n\nviews:\n  by_region:\n    sql: |\n      select region,\n        sum(amount) as total_amount,\n        count(*) as count\n      from events\n      group by 1\n",
            "format": "json",
            "sample": "[{\"amount\":12.5,\"region\":\"North\"}]",
            "notes": []
          }

  dryRun:
    requestBody:
      required: true
      description: A case. It needs a topology, and may have batches, queries, and what it expects of them.
      content:
        application/json:
          schema: {type: object, required: [topology]}
          example: |
            {
              "topology": {
                "sources": {"pairs": {"fields": {"a": "int", "b": "int"}}},
                "streams": {"ratios": {"from": "pairs", "steps": [{"each": {"ratio": "a / b"}}, {"output": "out"}]}}
              },
              "batches": [{"push": {"pairs": [[6, 2], [1, 0]]}, "dead_letters": 1}]
            }
        application/yaml:
          schema: {type: string}
          example: |
            topology:
              sources:
                pairs: {fields: {a: int, b: int}}
              streams:
                ratios: {from: pairs, steps: [{each: {ratio: a / b}}, {output: out}]}
            batches:
              - push: {pairs: [[6, 2], [1, 0]]}
                dead_letters: 1
    examples:
      "200":
        application/json: |
          {
            "plan": {
              "stages": [{"id": 0, "parallelism": 1, "steps": ["sources.pairs", "streams.ratios.steps[0]", "streams.ratios.steps[1]"]}],
              "edges": [],
              "batch_groups": [["pairs", "ratios"]]
            },
            "warnings": [],
            "ignored": [],
            "batches": [{
              "batch_id": 1,
              "outputs": {"out": [{"a": 6, "b": 2, "ratio": 3}]},
              "dead_letters": [
                {"batch_id": 1, "step": "streams.ratios.steps[0]", "code": "expression", "error": "division by zero", "tuple": {"a": 1, "b": 0}}
              ]
            }],
            "states": {},
            "queries": [],
            "differences": []
          }

  pushToSource:
    requestBody:
      description: The tuples. An empty body is an empty batch.
      content:
        application/json:
          schema:
            oneOf: [{type: object}, {type: array, items: {type: object}}]
          example: |
            [{"sentence": "the cat sat"}, {"sentence": "The end"}]
        application/x-ndjson:
          schema: {type: string}
          example: |
            {"sentence": "the cat sat"}
            {"sentence": "The end"}
        text/csv:
          schema: {type: string}
          example: |
            sentence
            the cat sat
            The end
        text/tab-separated-values:
          schema: {type: string}
          example: "sentence\nthe cat sat\nThe end\n"
        text/plain:
          schema: {type: string, description: "One tuple a line, for a source with one field."}
          example: |
            the cat sat
            The end
    examples: &receipts
      "200":
        application/json: |
          {"batch_id": 1, "accepted": 2, "rejected": 0, "ignored_fields": [], "dead_letters": 0}
      "202":
        application/json: |
          {"batch_id": 1, "accepted": 2, "rejected": 0, "ignored_fields": []}

  uploadFile:
    requestBody:
      description: The file.
      content:
        text/csv:
          schema: {type: string}
          example: |
            sentence
            the cat sat
            The end
        application/json:
          schema: {type: array, items: {type: object}}
          example: |
            [{"sentence": "the cat sat"}, {"sentence": "The end"}]

  pushToSources:
    requestBody:
      required: true
      description: The tuples of each source.
      content:
        application/json:
          schema:
            type: object
            additionalProperties: {type: array, items: {type: object}}
          example: |
            {"sentences": [{"sentence": "the cat sat"}, {"sentence": "The end"}]}
    examples: *receipts

  deleteRows:
    parameters:
      - name: fields
        in: query
        description: FIELD=VALUE removes the rows where that field has that value; repeated, any of them.
        schema: &texts {type: object, additionalProperties: {type: string}}
        example: {word: cat}

  deleteSourceRows:
    parameters:
      - name: fields
        in: query
        description: FIELD=VALUE removes the rows where that field has that value; repeated, any of them.
        schema: *texts
        example: {id: "17"}

  readState:
    parameters:
      - name: fields
        in: query
        description: FIELD=VALUE chooses the rows where that field has that value; repeated, any of them.
        schema: *texts
        example: {}
    examples:
      "200":
        application/json: |
          {
            "batch_id": 1,
            "rows": [{"word": "the", "count": 2}, {"word": "cat", "count": 1}, {"word": "end", "count": 1}, {"word": "sat", "count": 1}],
            "cursor": null
          }
        text/csv: |
          word,count
          the,2
          cat,1
          end,1
          sat,1
        application/x-ndjson: |
          {"word":"the","count":2}
          {"word":"cat","count":1}
          {"word":"end","count":1}
          {"word":"sat","count":1}

  queryByURL:
    parameters:
      - name: arguments
        in: query
        description: ARGUMENT=VALUE for each of the query's fields.
        schema: *texts
        example: {args: the cat}
    examples: &total
      "200":
        application/json: |
          {"batch_id": 1, "rows": [{"total": 3}]}
        text/csv: |
          total
          3
        application/x-ndjson: |
          {"total":3}

  queryByBody:
    requestBody:
      description: The arguments, by the names of the query's fields.
      content:
        application/json:
          schema: {type: object}
          example: |
            {"args": "the cat"}
    examples: *total

  readTuples:
    parameters:
      - name: fields
        in: query
        description: FIELD=VALUE chooses the tuples where that field has that value; repeated, any of them.
        schema: *texts
        example: {}
    examples:
      "200":
        application/json: |
          {"batch_id": 1, "items": [{"batch_id": 1, "tuple": {"sentence": "the cat sat"}}, {"batch_id": 1, "tuple": {"sentence": "The end"}}], "cursor": null}
        text/csv: |
          batch_id,sentence
          1,the cat sat
          1,The end
        application/x-ndjson: |
          {"batch_id":1,"tuple":{"sentence":"the cat sat"}}
          {"batch_id":1,"tuple":{"sentence":"The end"}}
  readOutput:
    examples:
      "200":
        application/json: |
          {
            "items": [
              {"batch_id": 1, "tuple": {"word": "the", "count": 2}},
              {"batch_id": 1, "tuple": {"word": "cat", "count": 1}},
              {"batch_id": 1, "tuple": {"word": "sat", "count": 1}},
              {"batch_id": 1, "tuple": {"word": "end", "count": 1}}
            ],
            "cursor": "opaque"
          }
        text/event-stream: |
          id: opaque
          data: {"batch_id":1,"tuple":{"word":"the","count":2}}

  readDeadLetters:
    examples:
      "200":
        text/event-stream: |
          id: opaque
          data: {"batch_id":1,"step":"streams.ratios.steps[0]","code":"expression","error":"division by zero","tuple":{"a":1,"b":0}}

  createToken:
    requestBody:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [scopes]
            additionalProperties: false
            properties:
              name: {type: string, description: What the token is for.}
              scopes: {type: array, minItems: 1, items: {type: string, enum: [push, read, admin]}}
              topology: {type: string, nullable: true, description: Binds the token to the topology of this name.}
              where:
                type: object
                minProperties: 1
                description: The value that each of these fields must have, in every row that the token reads and every tuple that it pushes.
                additionalProperties: {oneOf: [{type: string}, {type: number}, {type: boolean}]}
              states: {type: array, items: {type: string}, description: "The states and views that it may read. With any list, it reads only what is listed."}
              outputs: {type: array, items: {type: string}, description: The outputs that it may read.}
              sources: {type: array, items: {type: string}, description: "The sources that it may push to, and whose tuples and dead letters it may read."}
              expires_in:
                description: How long it lasts, as a duration such as 15m or 7d, or a number of seconds.
                oneOf: [{type: string}, {type: number}]
          example: |
            {"name": "crawler", "scopes": ["push"], "topology": "wordcount"}
  erase:
    requestBody:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [field, value]
            additionalProperties: false
            properties:
              field: {type: string, description: "The name of a field, in any source, stream, state or view."}
              value:
                description: The field reads it as it would in a push.
                oneOf: [{type: string}, {type: number}, {type: boolean}]
          example: |
            {"field": "sentence", "value": "The end"}
  startLoad:
    requestBody:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [path]
            additionalProperties: false
            properties:
              path: {type: string, description: 'A file, a folder or a glob, as the server sees it; for Spark, also a URL.'}
              format: {type: string, enum: [ndjson, csv, parquet], description: "By default, what the files' names say."}
              engine: {type: string, enum: [local, spark], default: local}
              every: {type: string, description: 'A duration such as 1m, after which to look for new files again, until the load is cancelled.'}
          example: |
            {"path": "/data/sentences/*.ndjson.gz"}
