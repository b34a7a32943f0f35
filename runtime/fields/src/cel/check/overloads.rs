//! The signatures of what Kubernetes 1.34 lets a new expression call. It has more for stored ones,
//! as does the evaluator.

use std::rc::Rc;

use super::types::{Type, Unifier};

/// Names, and their signatures. `A` and `B` are any type. `T` is each of the types after `for`.
type Table = &'static [(&'static str, &'static str)];

const FUNCTIONS: Table = &[
    ("_==_ _!=_", "A, A -> bool"),
    (
        "_<_ _<=_ _>_ _>=_",
        "T, T -> bool for bool int uint double string bytes timestamp duration; \
      int, T -> bool for uint double; uint, T -> bool for int double; double, T -> bool for int uint",
    ),
    (
        "_+_",
        "T, T -> T for bytes double duration int string uint; list(A), list(A) -> list(A); \
      duration, timestamp -> timestamp; timestamp, duration -> timestamp",
    ),
    (
        "_-_",
        "T, T -> T for double duration int uint; timestamp, duration -> timestamp; \
      timestamp, timestamp -> duration",
    ),
    ("_*_ _/_", "T, T -> T for double int uint"),
    ("_%_", "T, T -> T for int uint"),
    ("-_", "T -> T for double int"),
    ("!_", "bool -> bool"),
    ("_?_:_", "bool, A, A -> A"),
    ("@in", "A, list(A) -> bool; A, map(A, B) -> bool"),
    ("_[_]", "list(A), int -> A; map(A, B), A -> B"),
    (
        "_[?_]",
        "list(A), int -> optional_type(A); map(A, B), A -> optional_type(B)",
    ),
    (
        "_[_] _[?_]",
        "optional_type(list(A)), int -> optional_type(A); \
      optional_type(map(A, B)), A -> optional_type(B)",
    ),
    (
        "size",
        "T -> int for bytes string; list(A) -> int; map(A, B) -> int",
    ),
    ("matches", "string, string -> bool"),
    ("type", "A -> type(A)"),
    ("dyn", "A -> dyn"),
    ("bool", "T -> bool for bool string"),
    ("bytes", "T -> bytes for bytes string"),
    ("double", "T -> double for double int string uint"),
    ("duration", "T -> duration for duration int string"),
    (
        "int",
        "T -> int for int double duration string timestamp uint",
    ),
    (
        "string",
        "T -> string for string bool bytes double duration int timestamp uint net.IP net.CIDR",
    ),
    ("timestamp", "T -> timestamp for timestamp int string"),
    ("uint", "T -> uint for uint double int string"),
    (
        "optional.of optional.ofNonZeroValue",
        "A -> optional_type(A)",
    ),
    ("optional.none", "-> optional_type(A)"),
    ("optional.unwrap", "list(optional_type(A)) -> list(A)"),
    (
        "sets.contains sets.equivalent sets.intersects",
        "list(A), list(A) -> bool",
    ),
    ("strings.quote", "string -> string"),
    (
        "isURL isQuantity isIP isCIDR isSemver ip.isCanonical",
        "string -> bool",
    ),
    ("isSemver", "string, bool -> bool"),
    ("url", "string -> kubernetes.URL"),
    ("quantity", "string -> kubernetes.Quantity"),
    ("sign", "kubernetes.Quantity -> int"),
    ("ip", "string -> net.IP"),
    ("cidr", "string -> net.CIDR"),
    (
        "semver",
        "string -> kubernetes.Semver; string, bool -> kubernetes.Semver",
    ),
    (
        "format.named",
        "string -> optional_type(kubernetes.NamedFormat)",
    ),
    (
        "format.byte format.date format.datetime format.dns1035Label format.dns1035LabelPrefix \
      format.dns1123Label format.dns1123LabelPrefix format.dns1123Subdomain \
      format.dns1123SubdomainPrefix format.labelValue format.qualifiedName format.uri format.uuid",
        "-> kubernetes.NamedFormat",
    ),
];

const METHODS: Table = &[
    (
        "size",
        "T -> int for bytes string; list(A) -> int; map(A, B) -> int",
    ),
    (
        "contains startsWith endsWith matches",
        "string, string -> bool",
    ),
    (
        "getFullYear getMonth getDayOfYear getDayOfMonth getDate getDayOfWeek",
        "timestamp -> int; timestamp, string -> int",
    ),
    (
        "getHours getMinutes getSeconds getMilliseconds",
        "T -> int for timestamp duration; timestamp, string -> int",
    ),
    ("charAt substring", "string, int -> string"),
    ("substring", "string, int, int -> string"),
    (
        "indexOf lastIndexOf",
        "list(A), A -> int; string, string -> int; string, string, int -> int",
    ),
    ("lowerAscii upperAscii trim", "string -> string"),
    (
        "replace",
        "string, string, string -> string; string, string, string, int -> string",
    ),
    (
        "split findAll",
        "string, string -> list(string); string, string, int -> list(string)",
    ),
    ("find", "string, string -> string"),
    (
        "join",
        "list(string) -> string; list(string), string -> string",
    ),
    ("format", "string, list(dyn) -> string"),
    (
        "isSorted",
        "list(T) -> bool for int uint double bool duration timestamp string bytes",
    ),
    (
        "min max",
        "list(T) -> T for int uint double bool duration timestamp string bytes",
    ),
    ("sum", "list(T) -> T for int uint double duration"),
    ("first last", "list(A) -> optional_type(A)"),
    ("unwrapOpt", "list(optional_type(A)) -> list(A)"),
    ("hasValue", "optional_type(A) -> bool"),
    ("value", "optional_type(A) -> A"),
    (
        "or",
        "optional_type(A), optional_type(A) -> optional_type(A)",
    ),
    ("orValue", "optional_type(A), A -> A"),
    (
        "getScheme getHost getHostname getPort getEscapedPath",
        "kubernetes.URL -> string",
    ),
    ("getQuery", "kubernetes.URL -> map(string, list(string))"),
    ("isInteger", "kubernetes.Quantity -> bool"),
    ("asInteger", "kubernetes.Quantity -> int"),
    ("asApproximateFloat", "kubernetes.Quantity -> double"),
    (
        "add sub",
        "kubernetes.Quantity, T -> kubernetes.Quantity for kubernetes.Quantity int",
    ),
    (
        "isLessThan isGreaterThan",
        "T, T -> bool for kubernetes.Quantity kubernetes.Semver",
    ),
    (
        "compareTo",
        "T, T -> int for kubernetes.Quantity kubernetes.Semver",
    ),
    ("major minor patch", "kubernetes.Semver -> int"),
    ("family", "net.IP -> int"),
    (
        "isUnspecified isLoopback isLinkLocalMulticast isLinkLocalUnicast isGlobalUnicast",
        "net.IP -> bool",
    ),
    ("containsIP", "net.CIDR, T -> bool for string net.IP"),
    ("containsCIDR", "net.CIDR, T -> bool for string net.CIDR"),
    ("ip", "net.CIDR -> net.IP"),
    ("masked", "net.CIDR -> net.CIDR"),
    ("prefixLength", "net.CIDR -> int"),
    (
        "validate",
        "kubernetes.NamedFormat, string -> optional_type(list(string))",
    ),
    ("path", "Authorizer, string -> PathCheck"),
    ("group", "Authorizer, string -> GroupCheck"),
    ("serviceAccount", "Authorizer, string, string -> Authorizer"),
    ("resource", "GroupCheck, string -> ResourceCheck"),
    (
        "subresource namespace name fieldSelector labelSelector",
        "ResourceCheck, string -> ResourceCheck",
    ),
    ("check", "T, string -> Decision for PathCheck ResourceCheck"),
    ("allowed errored", "Decision -> bool"),
    ("reason error", "Decision -> string"),
];

/// One signature, yet to be read.
pub(super) struct Overload {
    text: &'static str,
    /// What `T` stands for.
    chosen: &'static str,
}

pub(super) fn of(name: &str, is_method: bool) -> impl Iterator<Item = Overload> {
    let table = if is_method { METHODS } else { FUNCTIONS };
    let rows = table
        .iter()
        .filter(move |(names, _)| names.contains(name) && names.split(' ').any(|it| it == name));
    rows.flat_map(|(_, signatures)| signatures.split("; "))
        .flat_map(|signature| {
            let (text, choices) = signature.split_once(" for ").unwrap_or((signature, ""));
            choices
                .split(' ')
                .map(move |chosen| Overload { text, chosen })
        })
}

impl Overload {
    /// The types of the parameters and then of the result, with new variables.
    pub(super) fn instantiate(&self, unifier: &mut Unifier) -> Vec<Type> {
        let words = self
            .text
            .split([' ', ',', '(', ')'])
            .filter(|word| !matches!(*word, "" | "->"));
        let (mut variables, mut read) = ([None, None], Vec::new());
        // From the right, a generic type finds its parameters already read.
        for word in words.rev() {
            let next = match word {
                "A" | "B" => variables[usize::from(word == "B")]
                    .get_or_insert_with(|| unifier.variable())
                    .clone(),
                "T" => Type::Plain(self.chosen),
                "dyn" => Type::Dyn,
                "list" | "map" | "optional_type" | "type" => {
                    let start = read.len() - if word == "map" { 2 } else { 1 };
                    Type::Generic(word, Rc::from_iter(read.drain(start..).rev()))
                }
                _ => Type::Plain(word),
            };
            read.push(next);
        }
        read.reverse();
        read
    }
}
