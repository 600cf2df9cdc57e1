AWSTemplateFormatVersion: "2010-09-09"
Description: A queue for jobs
Parameters:
  Stage:
    Type: String
  RetentionSeconds:
    Type: Number
Resources:
  Jobs:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub ${Stage}-jobs
      MessageRetentionPeriod: !Ref RetentionSeconds
Outputs:
  QueueArn:
    Value: !GetAtt Jobs.Arn
