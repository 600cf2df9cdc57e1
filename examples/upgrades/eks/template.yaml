AWSTemplateFormatVersion: "2010-09-09"
Description: An EKS cluster and one managed node group, each at a version of its own.

Parameters:
  ClusterName: {Type: String}
  Subnets: {Type: "List<AWS::EC2::Subnet::Id>", Description: In at least two availability zones.}
  ControlPlaneVersion: {Type: String, AllowedPattern: '1\.[0-9]+'}
  NodeVersion: {Type: String, AllowedPattern: '1\.[0-9]+'}

Resources:
  ClusterRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: eks.amazonaws.com}}
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEKSClusterPolicy
  NodeRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: ec2.amazonaws.com}}
      ManagedPolicyArns:
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEKSWorkerNodePolicy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEKS_CNI_Policy
        - !Sub arn:${AWS::Partition}:iam::aws:policy/AmazonEC2ContainerRegistryReadOnly
  Cluster:
    Type: AWS::EKS::Cluster
    Properties:
      Name: !Ref ClusterName
      Version: !Ref ControlPlaneVersion
      RoleArn: !GetAtt ClusterRole.Arn
      ResourcesVpcConfig:
        SubnetIds: !Ref Subnets
      AccessConfig:
        AuthenticationMode: API
        # The operator makes the cluster, so this lets it log in.
        BootstrapClusterCreatorAdminPermissions: true
  Nodes:
    Type: AWS::EKS::Nodegroup
    Properties:
      ClusterName: !Ref Cluster
      Version: !Ref NodeVersion
      NodeRole: !GetAtt NodeRole.Arn
      Subnets: !Ref Subnets
      AmiType: AL2023_x86_64_STANDARD
      InstanceTypes: [t3.medium]
      ScalingConfig: {MinSize: 2, DesiredSize: 2, MaxSize: 3}
      UpdateConfig: {MaxUnavailable: 1}

Outputs:
  Endpoint:
    Value: !GetAtt Cluster.Endpoint
  CertificateAuthorityData:
    Value: !GetAtt Cluster.CertificateAuthorityData
