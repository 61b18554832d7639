"""For `report`: its tables and figures, and the drift from the champion's scans."""
