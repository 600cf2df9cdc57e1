AWSTemplateFormatVersion: "2010-09-09"
Description: A queue for jobs
Resources:
  Jobs:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: chain-jobs
Outputs:
  QueueArn:
    Value: !GetAtt Jobs.Arn
