//! Figures. [`figure`] draws plain data, and the modules beside it pick that data from findings.

pub mod distances;
pub mod event_style;
pub mod events;
pub mod figure;
pub mod growth;
pub mod matrix;
pub mod scaling;
pub mod slices;
pub mod timing;
