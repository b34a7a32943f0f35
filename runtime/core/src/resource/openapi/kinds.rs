//! Every kind that `k8s-openapi` 0.29 has, with the type of its status, by the versions of
//! Kubernetes that have it.

use k8s_openapi::*;

use super::resources;

resources! {
    api::admissionregistration::v1 {
        MutatingWebhookConfiguration, ValidatingAdmissionPolicy(ValidatingAdmissionPolicyStatus),
        ValidatingAdmissionPolicyBinding, ValidatingWebhookConfiguration
    }
    api::admissionregistration::v1alpha1 { MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding }
    api::apps::v1 {
        ControllerRevision, DaemonSet(DaemonSetStatus), Deployment(DeploymentStatus), ReplicaSet(ReplicaSetStatus),
        StatefulSet(StatefulSetStatus)
    }
    api::authentication::v1 { SelfSubjectReview(SelfSubjectReviewStatus), TokenReview(TokenReviewStatus) }
    api::authorization::v1 {
        LocalSubjectAccessReview(SubjectAccessReviewStatus), SelfSubjectAccessReview(SubjectAccessReviewStatus),
        SelfSubjectRulesReview(SubjectRulesReviewStatus), SubjectAccessReview(SubjectAccessReviewStatus)
    }
    api::autoscaling::v1 { HorizontalPodAutoscaler(HorizontalPodAutoscalerStatus) }
    api::autoscaling::v2 { HorizontalPodAutoscaler(HorizontalPodAutoscalerStatus) }
    api::batch::v1 { CronJob(CronJobStatus), Job(JobStatus) }
    api::certificates::v1 { CertificateSigningRequest(CertificateSigningRequestStatus) }
    api::certificates::v1beta1 { ClusterTrustBundle }
    api::coordination::v1 { Lease }
    api::coordination::v1alpha2 { LeaseCandidate }
    api::coordination::v1beta1 { LeaseCandidate }
    api::core::v1 {
        Binding, ComponentStatus, ConfigMap, Endpoints, Event, LimitRange, Namespace(NamespaceStatus), Node(NodeStatus),
        PersistentVolume(PersistentVolumeStatus), PersistentVolumeClaim(PersistentVolumeClaimStatus), Pod(PodStatus),
        PodTemplate, ReplicationController(ReplicationControllerStatus), ResourceQuota(ResourceQuotaStatus), Secret,
        Service(ServiceStatus), ServiceAccount
    }
    api::discovery::v1 { EndpointSlice }
    api::events::v1 { Event }
    api::flowcontrol::v1 { FlowSchema(FlowSchemaStatus), PriorityLevelConfiguration(PriorityLevelConfigurationStatus) }
    api::networking::v1 {
        IPAddress, Ingress(IngressStatus), IngressClass, NetworkPolicy, ServiceCIDR(ServiceCIDRStatus)
    }
    api::node::v1 { RuntimeClass }
    api::policy::v1 { PodDisruptionBudget(PodDisruptionBudgetStatus) }
    api::rbac::v1 { ClusterRole, ClusterRoleBinding, Role, RoleBinding }
    api::resource::v1beta1 { DeviceClass, ResourceClaim(ResourceClaimStatus), ResourceClaimTemplate, ResourceSlice }
    api::resource::v1beta2 { DeviceClass, ResourceClaim(ResourceClaimStatus), ResourceClaimTemplate, ResourceSlice }
    api::scheduling::v1 { PriorityClass }
    api::storage::v1 { CSIDriver, CSIStorageCapacity, StorageClass, VolumeAttachment(VolumeAttachmentStatus) }
    apiextensions_apiserver::pkg::apis::apiextensions::v1 { CustomResourceDefinition(CustomResourceDefinitionStatus) }
    kube_aggregator::pkg::apis::apiregistration::v1 { APIService(APIServiceStatus) }
}

k8s_if_1_33! { resources! {
    api::admissionregistration::v1beta1 {
        ValidatingAdmissionPolicy(ValidatingAdmissionPolicyStatus), ValidatingAdmissionPolicyBinding
    }
    api::resource::v1alpha3 { DeviceClass, ResourceClaim(ResourceClaimStatus), ResourceClaimTemplate, ResourceSlice }
} }

k8s_if_le_1_34! { resources! {
    api::resource::v1alpha3 { DeviceTaintRule }
    api::storage::v1alpha1 { VolumeAttributesClass }
    api::storagemigration::v1alpha1 { StorageVersionMigration(StorageVersionMigrationStatus) }
} }

k8s_if_le_1_35! { resources! {
    api::apiserverinternal::v1alpha1 { StorageVersion }
} }

k8s_if_le_1_36! { resources! {
    api::certificates::v1alpha1 { ClusterTrustBundle }
    api::networking::v1beta1 { IPAddress, ServiceCIDR(ServiceCIDRStatus) }
    api::storage::v1 { CSINode }
    api::storage::v1beta1 { VolumeAttributesClass }
} }

k8s_if_1_34! { resources! {
    api::certificates::v1alpha1 { PodCertificateRequest(PodCertificateRequestStatus) }
} }

k8s_if_ge_1_34! { resources! {
    api::admissionregistration::v1beta1 { MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding }
    api::resource::v1 { DeviceClass, ResourceClaim(ResourceClaimStatus), ResourceClaimTemplate, ResourceSlice }
    api::storage::v1 { VolumeAttributesClass }
} }

k8s_if_1_35! { resources! {
    api::scheduling::v1alpha1 { Workload }
} }

k8s_if_ge_1_35! { resources! {
    api::certificates::v1beta1 { PodCertificateRequest(PodCertificateRequestStatus) }
    api::resource::v1alpha3 { DeviceTaintRule(DeviceTaintRuleStatus) }
    api::storagemigration::v1beta1 { StorageVersionMigration(StorageVersionMigrationStatus) }
} }

k8s_if_1_36! { resources! {
    api::scheduling::v1alpha2 { PodGroup(PodGroupStatus), Workload }
} }

k8s_if_ge_1_36! { resources! {
    api::admissionregistration::v1 { MutatingAdmissionPolicy, MutatingAdmissionPolicyBinding }
    api::apiserverinternal::v1alpha1 { StorageVersion(StorageVersionStatus) }
    api::resource::v1alpha3 { ResourcePoolStatusRequest(ResourcePoolStatusRequestStatus) }
    api::resource::v1beta2 { DeviceTaintRule(DeviceTaintRuleStatus) }
} }

k8s_if_1_37! { resources! {
    api::certificates::v1 { ClusterTrustBundle, PodCertificateRequest(PodCertificateRequestStatus) }
    api::lifecycle::v1alpha1 { Eviction(EvictionStatus), EvictionRequest(EvictionRequestStatus) }
    api::resource::v1 { DeviceTaintRule(DeviceTaintRuleStatus) }
    api::scheduling::v1alpha3 { CompositePodGroup(CompositePodGroupStatus), PodGroup(PodGroupStatus), Workload }
    api::scheduling::v1beta1 { PodGroup(PodGroupStatus), Workload }
    api::storage::v1 { CSINode(CSINodeStatus) }
    api::storagemigration::v1 { StorageVersionMigration(StorageVersionMigrationStatus) }
} }
