"""The engine behind CloudFormationStack: it drives the AWS API through change sets."""
