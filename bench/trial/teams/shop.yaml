# A lead that chooses between two subagents, with the default settings: it also has the tools for background tasks.
name: lead
instructions: You run a shop's help desk. Your subagents know about orders and stock.
limits: {requests: 5}
subagents:
  - name: orders
    description: Looks up an order by its number
    instructions: You look up orders.
    limits: {requests: 4}
    tools:
      - name: find_order
        description: Returns the state of an order
        parameters:
          type: object
          properties: {number: {type: integer}, verbose: {type: boolean}}
          required: [number]
        command: [grep, "Order {{number}}:", orders.txt]
  - name: stock
    description: Says how many of an item are in stock
    instructions: You look up stock.
    limits: {requests: 4}
    tools:
      - name: count_item
        description: Returns how many of an item are in stock
        parameters: {type: object, properties: {item: {type: string}}, required: [item]}
        command: [grep, -i, --, "{{item}}", stock.txt]
