name: both reviewers read the file, and the lead reports what they found
flow: flow.yml
catalog: agents
goal: Review divide.js
files:
  divide.js: "export const d = (a, b) => a / b;\n"

agents:
  lead:
    - calls:
        - delegate_task: { subagent_name: ai-catalog/agents/Defect reviewer (1), prompt: Find defects in divide.js. }
        - delegate_task: { subagent_name: ai-catalog/agents/Clarity reviewer (2), prompt: Is divide.js clear? }
    - "Two findings: {{ results }}"
  Defect reviewer:
    - call: { read_file: { file_path: divide.js } }
    - Nothing guards against a zero.
  Clarity reviewer:
    - call: { grep: { keywords: export } }
    - The name d says nothing.

expect:
  route: [lead, end]
  answer: { contains: [Nothing guards against a zero., The name d says nothing.] }
  prompts:
    Defect reviewer: [Report at most three defects, Find defects in divide.js.]
  calls:
    contains:
      - { agent: Defect reviewer, tool: read_file, result: { contains: a / b } }
      - { agent: Clarity reviewer, tool: grep, result: { contains: divide.js } }
