"""The findings as Plotly figures."""
