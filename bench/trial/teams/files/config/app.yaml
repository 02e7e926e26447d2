retries: 7
theme: amber
