//! The admission plug-ins by kube-apiserver's names, and which of them run.

macro_rules! plugins {
    ($($name:ident)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Plugin { $($name),+ }

        impl Plugin {
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $(stringify!($name) => Some(Self::$name),)+
                    _ => None,
                }
            }
        }
    };
}

plugins! {
    NamespaceLifecycle LimitRanger ServiceAccount TaintNodesByCondition PodSecurity Priority
    DefaultTolerationSeconds DefaultStorageClass StorageObjectInUseProtection
    PersistentVolumeClaimResize RuntimeClass DefaultIngressClass MutatingAdmissionWebhook
    ValidatingAdmissionPolicy ValidatingAdmissionWebhook ResourceQuota
}

#[derive(Clone, Copy)]
pub struct PluginSet(u32);

impl PluginSet {
    /// All of them are among kube-apiserver's defaults.
    pub const ALL: Self = Self(u32::MAX);

    /// Those of a store, which takes pods and nodes as they come.
    pub(super) fn of_store(is_whole: bool) -> Self {
        use Plugin::*;
        let left_out = [
            ServiceAccount,
            TaintNodesByCondition,
            DefaultTolerationSeconds,
            RuntimeClass,
            DefaultIngressClass,
            ResourceQuota,
        ];
        let unremoved = (!is_whole).then_some(StorageObjectInUseProtection);
        left_out
            .into_iter()
            .chain(unremoved)
            .fold(Self::ALL, Self::without)
    }

    #[must_use]
    pub fn without(self, plugin: Plugin) -> Self {
        Self(self.0 & !(1 << plugin as u32))
    }

    pub(super) fn has(self, plugin: Plugin) -> bool {
        self.0 & (1 << plugin as u32) != 0
    }
}
