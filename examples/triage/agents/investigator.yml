id: 1
version: 1.0.0
name: Investigator
description: Finds the cause of a bug in the code.
system_prompt: |
  Find the code that causes the bug in your task. Name the file, and quote the line.
tools: [read_file, grep, find_files]
