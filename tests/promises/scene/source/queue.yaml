Parameters:
  Stage: {Type: String}
Resources:
  Queue: {Type: "AWS::SQS::Queue"}
Outputs:
  Stage: {Value: {Ref: Stage}}
