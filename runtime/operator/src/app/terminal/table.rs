//! Text in aligned columns.

use trimtab_manifest::printable;

/// A longer cell pushes the rest of its own row along, and no other row.
const MAX_WIDTH: usize = 64;

pub(crate) fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column));
        cells
            .map(|cell| printable(cell).chars().count())
            .max()
            .unwrap_or(0)
            .min(MAX_WIDTH)
    };
    let widths: Vec<usize> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| format!("{:width$}   ", printable(cell)));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}
