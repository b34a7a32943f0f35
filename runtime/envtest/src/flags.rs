//! A command line in the manner of Go's pflag. Unlike with clap, a flag need not be declared.

use std::collections::BTreeMap;

/// Those that are not yet taken, each with all its values.
pub(crate) struct Flags(BTreeMap<String, Vec<String>>);

impl Flags {
    pub(crate) fn parse(words: impl Iterator<Item = String>) -> Self {
        let (mut words, mut flags) = (
            words.filter(|word| !word.is_empty()).peekable(),
            BTreeMap::<_, Vec<_>>::new(),
        );
        while let Some(word) = words.next() {
            let word = word.trim_start_matches('-');
            let (name, value) = match word.split_once('=') {
                Some((name, value)) => (name, Some(value.to_owned())),
                None => (word, words.next_if(|next| !next.starts_with('-'))),
            };
            let value = value.unwrap_or_else(|| "true".to_owned());
            flags.entry(name.replace('_', "-")).or_default().push(value);
        }
        Self(flags)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Its last value, unless that is empty.
    pub(crate) fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)?.pop().filter(|value| !value.is_empty())
    }

    /// The items of all its values, between which stand commas.
    pub(crate) fn take_list(&mut self, name: &str) -> Vec<String> {
        let values = self.0.remove(name).unwrap_or_default();
        let items = values
            .iter()
            .flat_map(|value| value.split(','))
            .map(str::trim);
        items
            .filter(|item| !item.is_empty())
            .map(str::to_owned)
            .collect()
    }

    /// The others, by name and value.
    pub(crate) fn rest(self) -> impl Iterator<Item = (String, String)> {
        self.0
            .into_iter()
            .map(|(name, values)| (name, values.join(",")))
    }
}
