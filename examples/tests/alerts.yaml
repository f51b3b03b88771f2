name: a customer is reported once on passing the limit, and again on falling back
topology: ../alerts.yaml
batches:
  - push: {charges: [[ann, 600], [bob, 900]]}
    outputs: {crossings: []}
  - push: {charges: [[ann, 600]]}
    outputs: {crossings: [[ann, insert]]}
  - push: {charges: [[ann, 50]]}
    outputs: {crossings: []}
  - push: {charges: [[ann, -600]]}
    outputs: {crossings: [[ann, delete]]}
