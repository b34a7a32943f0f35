//! The admission plug-ins and policies, each beside kube-apiserver's.

use super::*;

const POLICIES: &str = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";

#[test]
fn plug_ins_and_policies_decide_as_in_kubernetes() {
    on_both(|admin| {
        priority(admin);
        storage(admin);
        limit_ranger(admin);
        pod_security(admin);
        policy(admin);
    });
}

/// The request for a dry run in a new namespace.
fn try_in(admin: &Client, namespace: &str, labels: Value, plural: &str) -> String {
    admin.create(
        "/api/v1/namespaces",
        &json!({ "metadata": { "name": namespace, "labels": labels } }),
    );
    format!("POST /api/v1/namespaces/{namespace}/{plural}?dryRun=All")
}

fn priority(admin: &Client) {
    let class = json!({ "metadata": { "name": "high" }, "value": 77, "preemptionPolicy": "Never" });
    admin.create("/apis/scheduling.k8s.io/v1/priorityclasses", &class);
    let mut pod = pod("a", "");
    pod["spec"]["priorityClassName"] = "high".into();
    let spec = &admin.eventually(201, &format!("POST {PODS}"), &pod)["spec"];
    assert_eq!(
        (&spec["priority"], &spec["preemptionPolicy"]),
        (&json!(77), &json!("Never"))
    );
}

fn storage(admin: &Client) {
    let annotations = json!({ "storageclass.kubernetes.io/is-default-class": "true" });
    let class = json!({ "metadata": { "name": "fast", "annotations": annotations }, "provisioner": "example.com/disks" });
    admin.create("/apis/storage.k8s.io/v1/storageclasses", &class);
    let request = try_in(admin, "storage", json!({}), "persistentvolumeclaims");
    let spec = json!({ "accessModes": ["ReadWriteOnce"], "resources": { "requests": { "storage": "1Gi" } } });
    let claim = wait_until("a claim gets the class", || {
        Some(admin.expect(
            201,
            &request,
            &json!({ "metadata": { "name": "a" }, "spec": spec }),
        ))
        .filter(|claim| claim["spec"]["storageClassName"] == "fast")
    });
    assert_eq!(
        claim["metadata"]["finalizers"],
        json!(["kubernetes.io/pvc-protection"])
    );
}

fn limit_ranger(admin: &Client) {
    let request = try_in(admin, "limited", json!({}), "pods");
    let limit =
        json!({ "type": "Container", "max": { "cpu": "1" }, "defaultRequest": { "cpu": "100m" } });
    admin.create(
        "/api/v1/namespaces/limited/limitranges",
        &json!({ "metadata": { "name": "a" }, "spec": { "limits": [limit] } }),
    );
    let mut greedy = pod("a", "");
    greedy["spec"]["containers"][0]["resources"] = json!({ "limits": { "cpu": "2" } });
    assert_eq!(
        message(&admin.eventually(403, &request, &greedy)),
        r#"pods "a" is forbidden: maximum cpu usage per Container is 1, but limit is 2"#
    );
    assert_eq!(
        admin.expect(201, &request, &pod("a", ""))["spec"]["containers"][0]["resources"],
        json!({ "limits": { "cpu": "1" }, "requests": { "cpu": "100m" } })
    );
}

fn pod_security(admin: &Client) {
    let labels = json!({ "pod-security.kubernetes.io/enforce": "baseline", "pod-security.kubernetes.io/warn": "restricted" });
    let request = try_in(admin, "guarded", labels, "pods");
    let mut open = pod("a", "");
    open["spec"]["hostNetwork"] = true.into();
    open["spec"]["volumes"] = json!([{ "name": "root", "hostPath": { "path": "/" } }]);
    assert_eq!(
        message(&admin.eventually(403, &request, &open)),
        "pods \"a\" is forbidden: violates PodSecurity \"baseline:latest\": host namespaces (hostNetwork=true), \
         hostPath volumes (volume \"root\")"
    );
    let answer = admin.call(&request, &pod("a", ""));
    assert_eq!(answer.code, 201);
    assert!(
        answer.head.contains(
            r#"would violate PodSecurity \"restricted:latest\": allowPrivilegeEscalation != false"#
        ),
        "{}",
        answer.head
    );
}

fn policy(admin: &Client) {
    let request = try_in(admin, "ruled", json!({ "ruled": "yes" }), "configmaps");
    let rule = json!({ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"] });
    let mut policy = json!({ "metadata": { "name": "few" }, "spec": {
        "matchConstraints": { "resourceRules": [rule] },
        "paramKind": { "apiVersion": "v1", "kind": "ConfigMap" },
        "variables": [{ "name": "keys", "expression": "has(object.data) ? size(object.data) : 0" }],
        "validations": [{ "expression": "variables.keys <= int(params.data.most)", "messageExpression": "'has ' + string(variables.keys)" }],
    } });
    admin.create(POLICIES, &policy);
    admin.create(
        CONFIG_MAPS,
        &json!({ "metadata": { "name": "bounds" }, "data": { "most": "1" } }),
    );
    let binding = json!({ "metadata": { "name": "here" }, "spec": {
        "policyName": "few",
        "validationActions": ["Deny"],
        "paramRef": { "name": "bounds", "namespace": "default", "parameterNotFoundAction": "Allow" },
        "matchResources": { "namespaceSelector": { "matchLabels": { "ruled": "yes" } } },
    } });
    admin.create(&POLICIES.replace("policies", "policybindings"), &binding);
    let large = json!({ "metadata": { "name": "a" }, "data": { "a": "", "b": "" } });
    assert_eq!(
        message(&admin.eventually(422, &request, &large)),
        r#"configmaps "a" is forbidden: ValidatingAdmissionPolicy 'few' with binding 'here' denied request: has 2"#
    );
    admin.expect(201, &request, &named("a"));
    admin.create(CONFIG_MAPS, &large);

    policy["metadata"]["name"] = "broken".into();
    policy["spec"]["validations"] = json!([{ "expression": "1 +" }]);
    let refusal = admin.expect(422, &format!("POST {POLICIES}"), &policy);
    assert_eq!(
        refusal["details"]["causes"][0]["field"],
        "spec.validations[0].expression"
    );
}
