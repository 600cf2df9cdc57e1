"""The CloudFormationStack kind, which deploys templates through the AWS API's change sets."""
