//! Typed reasons for rejecting a rewrite.

/// Defines an enum whose `Display` prints the format string of each variant.
///
/// In tests, `MESSAGES` lists each variant's name and format string, so that a test can require an input for each.
macro_rules! define_rejections {
    (
        $(#[$attribute:meta])*
        $visibility:vis enum $name:ident $(<$lifetime:lifetime>)? {
            $($variant:ident $({ $($field:ident: $type:ty),* })? => $message:literal,)*
        }
    ) => {
        $(#[$attribute])*
        $visibility enum $name $(<$lifetime>)? {
            $($variant $({ $($field: $type),* })?,)*
        }

        impl $(<$lifetime>)? std::fmt::Display for $name $(<$lifetime>)? {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                match self {
                    $(Self::$variant $({ $($field),* })? => write!(formatter, $message),)*
                }
            }
        }

        #[cfg(test)]
        impl $(<$lifetime>)? $name $(<$lifetime>)? {
            pub(crate) const MESSAGES: &'static [(&'static str, &'static str)] =
                &[$((stringify!($variant), $message)),*];
        }
    };
}

pub(crate) use define_rejections;
