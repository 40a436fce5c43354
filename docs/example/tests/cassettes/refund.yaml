interactions:
- request:
    method: POST
    uri: https://api.openai.com/v1/chat/completions
    headers:
      content-type:
      - application/json
    body: '{"model":"gpt-4o-mini","stream":true,"messages":[{"role":"user","content":"Answer from this text: A refund is paid within five days of a return.\nQuestion: When is a refund paid?"}]}'
  response:
    status:
      code: 200
      message: OK
    headers:
      content-type:
      - text/event-stream; charset=utf-8
    body:
      string: |+
        data: {"choices":[{"index":0,"delta":{"role":"assistant","content":""}}]}

        data: {"choices":[{"index":0,"delta":{"content":"Within five days"}}]}

        data: {"choices":[{"index":0,"delta":{"content":" of a return."}}]}

        data: {"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]}

        data: [DONE]

version: 1
