//! Makes expressions over `sample`, from a grammar.

use fastrand::Rng;

/// A type's letter, its leaves, and its other forms. `$` and a letter stands for an expression of
/// that type.
const GRAMMAR: [(char, &str, &str); 17] = [
    (
        'B',
        "true; false; self.b; has(self.absent); has(self.map.a); self.absent > 0",
        "!($B); !!($B); $B && $B; $B || $B; ($B ? $B : $B); ($B) == ($B); $I < $I; $I >= $I; $I == $I; $I <= $D; \
         $U > $I; $D != $D; $S < $S; $S == $S; $I in $L; $L == $L; self.set == $L; ($S).contains($S); \
         ($S).startsWith($S); ($S).endsWith($S); $X.matches(r'$R'); ($L).all(x, x / $i > 0 || $B); \
         ($L).exists(x, 6 / x == $I); ($L).exists_one(x, x < $I); ($L).all(k, v, k < v + $i); ($L).isSorted(); \
         sets.contains($L, $L); sets.intersects($L, $L); sets.equivalent($L, $L); $O.hasValue(); $T < $T; $P >= $P; \
         $S in self.map; isURL($W); isIP($A); isCIDR($A + '/33'); ip($A).isGlobalUnicast(); ip.isCanonical($A); \
         cidr($A + '/9').containsIP($A); isQuantity($Q); \
         quantity($Q).add(quantity($Q)).isInteger(); quantity($Q).isLessThan(quantity($Q)); isSemver($V); \
         isSemver($V, true); format.dns1123Subdomain().validate($S).hasValue()",
    ),
    (
        'I',
        "0; 1; 2; 3; -1; self.i; self.i; self.map.a; 9223372036854775807; -9223372036854775808",
        "$I + $I; $I - $I; $I * $I; $I / $I; $I % $I; ($I + $I); -($I); --($I); ($B ? $I : $I); size($S); size($L); \
         int($D); int($U); int($T); ($L)[$i]; ($L).sum(); ($L).max(); ($L).indexOf($I); ($S).indexOf($S); \
         ($S).lastIndexOf($S); ($S).indexOf($S, $i); ($S).lastIndexOf($S, $i); $O.orValue($I); $O.value(); \
         ($T).getDayOfWeek(); ($T).getMonth('-08:00'); ($T).getMilliseconds(); ($P).getSeconds(); \
         quantity($Q).compareTo(quantity($Q)); semver($V).compareTo(semver($V)); size(url($W).getQuery())",
    ),
    ('i', "0; 1; 2; 3; -1; self.i", ""),
    (
        'U',
        "0u; 2u; uint(self.i); 18446744073709551615u",
        "$U + $U; $U - $U; $U * $U; $U / $U; $U % $U; uint($I); uint($D)",
    ),
    (
        'D',
        "0.0; 0.1; -2.5; self.d; 1e21; 1234567.0; 1e-7",
        "$D + $D; $D - $D; $D * $D; $D / $D; -($D); double($I); double($U); double(string($D))",
    ),
    (
        'S',
        "''; 'a'; 'b'; ' '; 'ö'; self.s; self.s; self.t",
        "$S + $S; ($B ? $S : $S); ($S).charAt($i); ($S).substring($i); ($S).substring($i, $i); ($S).lowerAscii(); \
         ($S).trim(); ($S).replace($S, $S); ($S).replace($S, $S, $i); ($S).split($S).join('|'); \
         ($S).split($S, $i).join('|'); $X.find(r'$R'); $X.findAll(r'$R').join('|'); strings.quote($S); \
         '%s %d %x'.format([$S, $I, $I]); '%s'.format([$L]); '%s'.format([$D]); '%f %.2f %e'.format([$D, $D, $D]); \
         string(bytes($S)); string(ip($A)); \
         url($W).getHost(); url($W).getHostname(); url($W).getPort(); url($W).getEscapedPath(); url($W).getScheme()",
    ),
    (
        'L',
        "self.ints; self.ints; [1, 2]; [self.i]; [0, 3, 0]",
        "[$I, $I]; $L + $L; ($L).map(x, x + $I); ($L).filter(x, x > $I); ($L).map(x, x != $i, x * x); \
         ($L).transformList(k, v, k * v); [?$O, $I]",
    ),
    (
        'O',
        "self.?i; self.?absent; self.?nothing; self.map[?'a']; self.?map.b",
        "optional.of($I); optional.ofNonZeroValue($I); ($L)[?$i]; $O.or($O); $O.optMap(x, x + $I)",
    ),
    (
        'T',
        "self.time; self.day; timestamp('0001-01-01T00:00:00Z'); timestamp('1999-12-31T23:59:59.5-05:30')",
        "($T + $P); ($T - $P)",
    ),
    (
        'P',
        "self.wait; duration('-1.5s'); duration('0'); duration('2000000h'); duration('1ms2us')",
        "($P + $P); ($P - $P); ($T - $T)",
    ),
    (
        'R',
        r"a; b; A; ö; .; \w; \W; \s; \d; [a-c]; [^a]; [[:upper:]]; [\p{Ll}-]; \PL; [^\P{Lu}1]; \x2d",
        r"$R$R; $R$R$R; $R|$R; ($R|); ($R)*; (?:$R)+; ($R)?; ($R)*?; ($R)+?; ($R){2}; ($R){1,3}; ($R){2,}; ^$R; $R\z; \b$R; $R\B; (?i:$R); (?U:$R); (?s:$R)",
    ),
    ('X', r"self.s; 'aab\nÖ-1 bA'; 'abab'; ''", ""),
    (
        'W',
        "'https://a.b:80/c%2Fd?e=1&f#g'; 'HTTP://u:p@[::1]/ö'; '/a b'; '//a/b'; 'a/b'; 'mailto:a@b'; 'a://b:c'; \
         'a://b c'; '/%zz'; ''; 'a:///b?c=%zz'; 'a://b:/(c)'",
        "",
    ),
    (
        'A',
        "'10.0.0.1'; '10.200.0.1'; '010.0.0.1'; '255.255.255.255'; '::1'; '2001:DB8::1'; '1:0:0:2:0:0:0:3'; 'fe80::1%a'",
        "",
    ),
    (
        'Q',
        "'1'; '1000m'; '1.5Gi'; '-2k'; '1e3'; '1K'; '.5'; '1 '; '0.0000000001'",
        "",
    ),
    (
        'V',
        "'1.2.3'; '1.2.3+b'; '1.2.3-a.1'; '1.2.3-a.b'; '1.2.3-01'; '1.10.0'; 'v1.2'; '01.2.3'; '1'",
        "",
    ),
    (
        'E',
        "",
        "string($B); string($B); string($I); string($I); string($U); string($D); $S; $S; '%s'.format([$L]); string($T); string($P); $X.findAll(r'$R').join('|')",
    ),
];

/// Further forms for rules that are only checked. `Z` is a value of any type.
const FOR_CHECKS: [(char, &str); 5] = [
    (
        'B',
        "$Z == $Z; $Z != $Z; $Z < $Z; $Z in $Z; has($Z.name); $Z.all(x, x == $Z); $Z.exists(k, v, k == v); \
           $N.all(x, x.matches($S)); $N.exists(x, x.contains($S)); $N.isSorted(); $S in $N; type($Z) == string; \
           self.map.all(k, k.startsWith($S) && self.map[k] > $I); self.ports.all(p, self.ports.exists_one(q, p.name == q.name)); \
           self.?t.optMap(x, x + $S).hasValue(); self.?map.optFlatMap(x, x.?a).hasValue(); self.either == $S; \
           url($S) == url($S); cidr($S).containsCIDR($S); ip($S) == cidr($S).ip(); quantity($S) == quantity($S); \
           self.map.transformMap(k, v, $B, v).all(k, k == $S); $N.transformMapEntry(k, v, {v: k}) == {}; matches($S, $S)",
    ),
    (
        'I',
        "size($Z); int($Z); $Z[$Z]; $N.indexOf($S); self.ports[0].port; sign(quantity($S)); size(bytes($S) + self.data); \
           self.__namespace__; self.namespace; self.a__dash__b; $Z.sum(); math.abs($I); $I + $D",
    ),
    (
        'S',
        "$N.join(); $N.join($S); $N[$i]; $N.min(); string($Z); $Z + $Z; self.?s.orValue($S); self.?ports[0].name.value(); \
           {$S: $S}[$S]; '%d %s'.format([$Z, $Z]); dyn($S); string(self.data); self.either; $N.first().value()",
    ),
    (
        'N',
        "self.texts; [$S, $S]; ($S).split($S); ($S).split($S, 3); self.ports.map(p, p.name); $N.filter(x, $B); \
           ($N + $N); ($B ? $N : $N); $N.map(x, x + $S); []",
    ),
    (
        'Z',
        "($B); ($I); ($S); ($D); ($U); ($L); $N; $O; $T; $P; null; self; self.map; self.ports; self.ports[0]; \
           self.either; self.data; [$Z, $Z]; {$Z: $Z}; {}; dyn($Z); ($B ? $Z : $Z); optional.none()",
    ),
];

/// A well-typed expression whose value is a string.
pub(super) fn expression(random: &mut Rng) -> String {
    let depth = random.u32(2..5);
    expand('E', depth, true, &[], random)
}

/// A rule that may be ill-typed or costly.
pub(super) fn rule(random: &mut Rng) -> String {
    let depth = random.u32(2..5);
    expand('B', depth, true, &FOR_CHECKS, random)
}

fn expand(
    letter: char,
    depth: u32,
    must_branch: bool,
    more: &[(char, &str)],
    random: &mut Rng,
) -> String {
    let own = GRAMMAR.into_iter().find(|(known, ..)| *known == letter);
    let further = more
        .iter()
        .find(|(known, _)| *known == letter)
        .map(|(_, forms)| *forms);
    let forms = match (own, further) {
        (None, forms) => forms.unwrap(),
        (_, Some(forms)) if depth > 0 && random.bool() => forms,
        (Some((_, leaves, "")), _) => leaves,
        (Some((_, leaves, _)), _) if depth == 0 || (!must_branch && random.u8(..4) == 0) => leaves,
        (Some((.., branches)), _) => branches,
    };
    let forms: Vec<_> = forms
        .split("; ")
        .filter(|form| depth > 0 || !form.contains('$'))
        .collect();
    let mut parts = random.choice(forms).unwrap().split('$');
    let start = parts.next().unwrap().to_owned();
    parts.fold(start, |text, part| {
        text + &expand(
            part.chars().next().unwrap(),
            depth - 1,
            letter == 'E',
            more,
            random,
        ) + &part[1..]
    })
}
