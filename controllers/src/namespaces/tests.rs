use trimtab::prelude::*;
use trimtab::testing::Simulation;
use trimtab_api::{ConfigMap, Namespace, ServiceAccount};

use crate::test_support::*;

#[test]
fn a_namespace_keeps_its_account_and_its_authority_under_faults() {
    Simulation::new(app(0))
        .apply(manifest::<Namespace>("shop", json!({})))
        .settle()
        .delete::<ServiceAccount>("shop/default")
        .update("shop/kube-root-ca.crt", |it: &mut ConfigMap| {
            it.data = [("other".to_owned(), String::new())].into();
        })
        .settle()
        .act("read both", |cluster| async move {
            get::<ServiceAccount>(&cluster, "shop/default").await;
            let data = get::<ConfigMap>(&cluster, "shop/kube-root-ca.crt")
                .await
                .data;
            assert_eq!(json!(data), json!({"ca.crt": ""}));
            Ok(())
        })
        .seeds(8)
        .run()
        .unwrap();
}
