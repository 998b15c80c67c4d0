"""The compiled steps of HCM."""
